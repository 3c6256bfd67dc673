"""Each model's published processing in OpenCV and NumPy, as a careful user would write it.

Nothing slow is left in on purpose: grids are built once, and only rows that pass are decoded.
Each recipe is a function from a BGR frame to what goes into its JSON line.
"""

import cv2
import numpy as np
import onnxruntime

STRIDES = (8, 16, 32)


def open_session(model, provider, threads=0):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if provider == "WebGpuExecutionProvider":
        import onnxruntime_ep_webgpu as plugin

        onnxruntime.register_execution_provider_library(provider, plugin.get_library_path())
        devices = [one for one in onnxruntime.get_ep_devices() if one.ep_name == provider]
        options.add_provider_for_devices(devices[:1], {})
        return onnxruntime.InferenceSession(model, options)
    if provider in ("CUDAExecutionProvider", "TensorrtExecutionProvider"):
        onnxruntime.preload_dlls()
    session = onnxruntime.InferenceSession(model, options, [provider])
    if provider not in session.get_providers():
        raise SystemExit(f"{provider} does not work here")
    return session


def runner(session):
    (port,) = session.get_inputs()
    return lambda blob: session.run(None, {port.name: blob}), port.shape[2:]


def grid(height, width):
    cells = [(x, y, s) for s in STRIDES for y in range(height // s) for x in range(width // s)]
    return np.array(cells, np.float32)


def padded(frame, height, width, fill):
    ratio = min(height / frame.shape[0], width / frame.shape[1])
    small = cv2.resize(frame, (int(frame.shape[1] * ratio), int(frame.shape[0] * ratio)))
    canvas = np.full((height, width, 3), fill, np.uint8)
    canvas[: small.shape[0], : small.shape[1]] = small
    return np.ascontiguousarray(canvas.transpose(2, 0, 1)[None], np.float32), ratio


def letterboxed(frame, height, width):
    ratio = min(height / frame.shape[0], width / frame.shape[1])
    columns, rows = round(frame.shape[1] * ratio), round(frame.shape[0] * ratio)
    left, top = (width - columns) // 2, (height - rows) // 2
    edges = top, height - rows - top, left, width - columns - left
    small = cv2.resize(frame, (columns, rows))
    return (
        cv2.copyMakeBorder(small, *edges, cv2.BORDER_CONSTANT, value=(114,) * 3),
        ratio,
        (left, top),
    )


def objects(frame, centres, sizes, scores, class_ids, threshold, iou):
    corners = centres - sizes / 2
    kept = cv2.dnn.NMSBoxesBatched(np.c_[corners, sizes], scores, class_ids, threshold, iou)
    boxes = np.c_[corners, corners + sizes].clip(0, frame.shape[1::-1] * 2)
    return [
        {"box": boxes[i].tolist(), "score": float(scores[i]), "class_id": int(class_ids[i])}
        for i in kept
    ]


def yolox(session):
    run, shape = runner(session)
    cells = grid(*shape)

    def detect(frame):
        blob, ratio = padded(frame, *shape, 114)
        rows = run(blob)[0][0]
        likely = rows[:, 4] >= 0.3
        rows, at = rows[likely], cells[likely]
        centres = (rows[:, :2] + at[:, :2]) * at[:, 2:] / ratio
        sizes = np.exp(rows[:, 2:4]) * at[:, 2:] / ratio
        scores, class_ids = rows[:, 4] * rows[:, 5:].max(1), rows[:, 5:].argmax(1)
        return objects(frame, centres, sizes, scores, class_ids, 0.3, 0.45)

    return detect


def yunet(session):
    run, shape = runner(session)
    cells, names = grid(*shape), [output.name for output in session.get_outputs()]

    def detect(frame):
        blob, ratio = padded(frame, *shape, 0)
        raw = dict(zip(names, run(blob), strict=True))
        is_face, is_object, boxes = (
            np.concatenate([raw[f"{part}_{stride}"][0] for stride in STRIDES])
            for part in ("cls", "obj", "bbox")
        )
        scores = np.sqrt(is_face * is_object)[:, 0]
        likely = scores >= 0.6
        boxes, at = boxes[likely], cells[likely]
        centres = (boxes[:, :2] + at[:, :2]) * at[:, 2:] / ratio
        sizes = np.exp(boxes[:, 2:]) * at[:, 2:] / ratio
        return objects(frame, centres, sizes, scores[likely], np.zeros(len(at), int), 0.6, 0.3)

    return detect


def ultralytics(session):
    run, shape = runner(session)

    def detect(frame):
        canvas, ratio, corner = letterboxed(frame, *shape)
        table = run(cv2.dnn.blobFromImage(canvas, 1 / 255, swapRB=True))[0][0]
        rows = table[:, table[4:].max(0) >= 0.25].T
        centres, sizes = (rows[:, :2] - corner) / ratio, rows[:, 2:4] / ratio
        return objects(frame, centres, sizes, rows[:, 4:].max(1), rows[:, 4:].argmax(1), 0.25, 0.7)

    return detect


def classifier(session):
    """ImageNet's way. OpenCV's area filter stands in for Pillow's, which would be much slower."""
    run, shape = runner(session)
    mean, std = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None] * 255

    def classify(frame):
        side = round(0.95 * min(frame.shape[:2]))
        top, left = ((length - side) // 2 for length in frame.shape[:2])
        middle = frame[top : top + side, left : left + side]
        small = cv2.resize(middle, shape[::-1], interpolation=cv2.INTER_AREA)
        (logits,) = run(((small[..., ::-1].transpose(2, 0, 1) - mean) / std)[None])[0]
        powers = np.exp(logits - logits.max())
        best = np.argsort(-powers)[:5]
        return [{"class_id": int(i), "score": float(powers[i] / powers.sum())} for i in best]

    return classify


RECIPES = {recipe.__name__: recipe for recipe in (yolox, yunet, ultralytics, classifier)}
