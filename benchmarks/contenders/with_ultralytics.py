"""Ultralytics' `predict` on the same ONNX file. It runs in the peers' environment.

python with_ultralytics.py MODEL VIDEO PROVIDER
"""

import json
import os
import sys
from contextlib import redirect_stdout

os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}


def main(model, video, provider):
    lines, device = sys.stdout, "cpu" if provider == "CPUExecutionProvider" else 0
    with redirect_stdout(sys.stderr):
        from ultralytics import YOLO

        for result in YOLO(model, task="detect").predict(video, stream=True, device=device):
            rows = result.boxes.data.tolist()
            found = [{"box": row[:4], "score": row[4], "class_id": int(row[5])} for row in rows]
            print(json.dumps({"found": found}), file=lines, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
