"""The loop that vxpipe replaces: OpenCV, NumPy and a default ONNX Runtime session.

    python benchmarks/opencv_loop.py YOLOX.onnx VIDEO OUT.jsonl [CUDAExecutionProvider]

It follows YOLOX's published pre- and post-processing, with nothing slow left in on purpose: the
grid is built once, and only the rows that pass the threshold are decoded.
"""

import json
import sys

import cv2
import numpy as np
import onnxruntime

THRESHOLD, IOU = 0.3, 0.45


def open_session(model: str, provider: str) -> onnxruntime.InferenceSession:
    if provider == "WebGpuExecutionProvider":
        import onnxruntime_ep_webgpu as plugin

        onnxruntime.register_execution_provider_library(provider, plugin.get_library_path())
        options = onnxruntime.SessionOptions()
        devices = [one for one in onnxruntime.get_ep_devices() if one.ep_name == provider]
        options.add_provider_for_devices(devices[:1], {})
        return onnxruntime.InferenceSession(model, options)
    if provider in ("CUDAExecutionProvider", "TensorrtExecutionProvider"):
        onnxruntime.preload_dlls()
    return onnxruntime.InferenceSession(model, providers=[provider])


def main(model: str, video: str, output: str, provider: str = "CPUExecutionProvider") -> None:
    session = open_session(model, provider)
    if provider not in session.get_providers():
        sys.exit(f"{provider} does not work here")
    (model_input,) = session.get_inputs()
    height, width = model_input.shape[2:]
    cells = np.array(
        [
            (column, row, stride)
            for stride in (8, 16, 32)
            for row in range(height // stride)
            for column in range(width // stride)
        ],
        np.float32,
    )
    capture = cv2.VideoCapture(video)
    with open(output, "w") as lines:
        while (frame := capture.read()[1]) is not None:
            ratio = min(height / frame.shape[0], width / frame.shape[1])
            small = cv2.resize(frame, (int(frame.shape[1] * ratio), int(frame.shape[0] * ratio)))
            padded = np.full((height, width, 3), 114, np.uint8)
            padded[: small.shape[0], : small.shape[1]] = small
            blob = np.ascontiguousarray(padded.transpose(2, 0, 1)[None], np.float32)
            rows = session.run(None, {model_input.name: blob})[0][0]

            likely = rows[:, 4] >= THRESHOLD
            rows, grid = rows[likely], cells[likely]
            class_ids, scores = rows[:, 5:].argmax(1), rows[:, 4] * rows[:, 5:].max(1)
            sizes = np.exp(rows[:, 2:4]) * grid[:, 2:] / ratio
            corners = (rows[:, :2] + grid[:, :2]) * grid[:, 2:] / ratio - sizes / 2
            kept = cv2.dnn.NMSBoxesBatched(np.c_[corners, sizes], scores, class_ids, THRESHOLD, IOU)
            boxes = np.c_[corners, corners + sizes].clip(0, frame.shape[1::-1] * 2)
            objects = [
                {"box": boxes[i].tolist(), "score": float(scores[i]), "class_id": int(class_ids[i])}
                for i in kept
            ]
            lines.write(json.dumps({"objects": objects}) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
