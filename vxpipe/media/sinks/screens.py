"""Pictures for someone who is watching: on the preview page, or in a window."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from typing import Any

from vxpipe.data.formats import FORMATS
from vxpipe.data.image import Image
from vxpipe.errors import Error, Mismatch
from vxpipe.graph.graph import Endpoint
from vxpipe.media.sinks.formats import SinkFormat
from vxpipe.media.sinks.sink import Sink
from vxpipe.media.sinks.writer import Stamp

_QUIT_KEYS = (27, ord("q"))


class PreviewSink(Sink):
    """It only keeps each stream's last pictures. They are encoded if a browser asks."""

    takes_several_images = True

    def __init__(self, endpoint: Endpoint, format: SinkFormat) -> None:
        super().__init__(endpoint, format)
        self.latest: dict[str, tuple[Stamp, Mapping[str, Image]]] = {}

    def end(self, stream: int) -> None:
        self.latest = {k: shown for k, shown in self.latest.items() if shown[0].stream != stream}

    def close(self) -> None:
        self.latest = {}

    def _write(self, stamp: Stamp, values: Mapping[str, Any]) -> None:
        for image in values.values():
            _check_showable(image)
        self.latest[stamp.source] = stamp, values


class WindowSink(Sink):
    """A window for each output and live stream. Q or Escape stops the run."""

    takes_several_images = True

    def __init__(self, endpoint: Endpoint, format: SinkFormat) -> None:
        import cv2

        super().__init__(endpoint, format)
        self._titles: set[str] = set()
        fix = "use the `preview` sink, or --preview, which any browser shows"
        # Asked first: without a display, Qt ends the process.
        if sys.platform == "linux" and not os.environ.get("DISPLAY"):
            raise Error("there is no display for a window", fix)
        if not cv2.currentUIFramework():
            raise Error("this OpenCV is built without windows", fix)

    def close(self) -> None:
        import cv2

        if self._titles:
            cv2.destroyAllWindows()
            cv2.waitKey(1)

    def _write(self, stamp: Stamp, values: Mapping[str, Any]) -> None:
        import cv2

        has_own = self._run.sources[stamp.stream].is_concurrent
        for name, image in values.items():
            _check_showable(image)
            title = f"{name} of {stamp.source}" if has_own else name
            if title not in self._titles:
                self._titles.add(title)
                cv2.namedWindow(title, cv2.WINDOW_NORMAL)
            cv2.imshow(title, image.numpy("bgr"))
        if cv2.pollKey() in _QUIT_KEYS:
            self._run.stopping.set()


def _check_showable(image: Image) -> None:
    if FORMATS[image.format].dtype != "uint8":
        raise Mismatch("an 8-bit image", image.format, "add a convert_depth node")
