"""The loop, with ByteTrack, supervision's drawing, and x264 set as vxpipe sets it.

python with_supervision.py RECIPE MODEL VIDEO PROVIDER OUT.mp4
"""

import json
import sys

import av
import numpy as np
import supervision as sv
from loop import frames
from recipes import RECIPES, open_session
from trackers import ByteTrackTracker


def main(recipe, model, video, provider, output):
    detect, info = (
        RECIPES[recipe](open_session(model, provider)),
        sv.VideoInfo.from_video_path(video),
    )
    tracker, annotate_boxes, annotate_labels = (
        ByteTrackTracker(),
        sv.BoxAnnotator(),
        sv.LabelAnnotator(),
    )
    with av.open(output, "w") as container:
        settings = {"crf": "20", "preset": "veryfast", "bf": "0"}
        stream = container.add_stream("libx264", round(info.fps), settings)
        codec = stream.codec_context
        codec.width, codec.height, codec.thread_type = info.width, info.height, "FRAME"
        for frame in frames(video):
            found = detect(frame)
            tracks = tracker.update(
                sv.Detections(
                    xyxy=np.reshape([one["box"] for one in found], (-1, 4)),
                    confidence=np.array([one["score"] for one in found]),
                    class_id=np.array([one["class_id"] for one in found], int),
                )
            )
            rows = (
                zip(tracks.tracker_id, tracks.class_id, tracks.confidence, strict=True)
                if len(tracks)
                else ()
            )
            labels = [f"#{track} {kind} {score:.2f}" for track, kind, score in rows]
            frame = annotate_labels.annotate(annotate_boxes.annotate(frame, tracks), tracks, labels)
            container.mux(stream.encode(av.VideoFrame.from_numpy_buffer(frame, "bgr24")))
            print(json.dumps({"found": found}), flush=True)
        container.mux(stream.encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
