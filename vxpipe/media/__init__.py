"""Sources and sinks. FFmpeg and Pillow are imported only when a file needs them."""
