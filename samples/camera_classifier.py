"""Says what a camera sees, whenever that changes.

python samples/camera_classifier.py                      # the first camera
python samples/camera_classifier.py rtsp://camera/live   # or any other source
"""

from __future__ import annotations

import sys
from contextlib import suppress

import vxpipe as vx

graph = vx.Graph()
graph.output("top", vx.ops.classify(graph.input("frame"), model="zoo:resnet18", k=1))

try:
    with vx.compile(graph) as pipe, suppress(KeyboardInterrupt):
        last = None
        for result in pipe.stream(sys.argv[1] if sys.argv[1:] else "camera:0"):
            (label,), (score,) = result["top"].labels, result["top"].scores
            if label != last and score > 0.3:
                print(f"{result.time:7.2f} s  {label} ({score:.0%})")
                last = label
        print(f"{pipe.stats().frames} frames seen, {pipe.stats().dropped} dropped")
except vx.Error as error:
    sys.exit(str(error))
