# Keypoints for each object. Bring a pose export:
#   vxpipe run pipelines/pose.yaml --set model=yolo11n-pose.onnx -i dance.mp4
version: 1
extends: detect.yaml
params:
  model: null
outputs:
  objects: out/{stem}-poses.jsonl
  view: out/{stem}-poses.mp4
