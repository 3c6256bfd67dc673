# A mask for each object. Bring an instance segmentation export:
#   vxpipe run pipelines/segment.yaml --set model=yolo11n-seg.onnx -i street.mp4
version: 1
extends: detect.yaml
params:
  model: null
outputs:
  objects: out/{stem}-masks.jsonl
  view: out/{stem}-masks.mp4
