"""Sources and sinks. FFmpeg and Pillow are imported only when a file needs them."""

import atexit

from vxpipe.media.shutdown import park_threads

# Exit handlers run in reverse order, so this one follows those that close open streams.
atexit.register(park_threads)
