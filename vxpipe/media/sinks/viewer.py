"""The process that shows the pictures on its stdin in windows, until Q, Escape or their end."""

from __future__ import annotations

import pickle
import queue
import threading
from contextlib import suppress

import cv2

from vxpipe.data.arrays import Array

_QUIT_KEYS = (27, ord("q"))


def main() -> None:
    pictures: queue.Queue[tuple[str, Array]] = queue.Queue(1)

    def receive() -> None:
        # Not sys.stdin, whose lock Python would need to exit.
        with open(0, "rb") as pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                pictures.put(pickle.load(pipe))

    receiver = threading.Thread(target=receive, daemon=True)
    receiver.start()
    # Windows answer only while they are polled, which a dead camera must not stop.
    while cv2.pollKey() not in _QUIT_KEYS and (receiver.is_alive() or not pictures.empty()):
        with suppress(queue.Empty):
            title, pixels = pictures.get(timeout=0.02)
            cv2.namedWindow(title, cv2.WINDOW_NORMAL)
            cv2.imshow(title, pixels)


if __name__ == "__main__":
    main()
