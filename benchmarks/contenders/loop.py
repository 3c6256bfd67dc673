"""The loop that vxpipe replaces: OpenCV, NumPy and a default ONNX Runtime session.

python loop.py RECIPE MODEL VIDEO PROVIDER [--reader-thread]
"""

import json
import queue
import sys
import threading

import cv2
from recipes import RECIPES, open_session


def frames(video):
    capture = cv2.VideoCapture(video)
    while (frame := capture.read()[1]) is not None:
        yield frame


def read_ahead(source):
    waiting = queue.Queue(4)

    def read():
        for frame in source:
            waiting.put(frame)
        waiting.put(None)

    threading.Thread(target=read, daemon=True).start()
    while (frame := waiting.get()) is not None:
        yield frame


def main(recipe, model, video, provider, *flags):
    process = RECIPES[recipe](open_session(model, provider))
    for frame in read_ahead(frames(video)) if flags else frames(video):
        print(json.dumps({"found": process(frame)}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
