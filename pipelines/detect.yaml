# Boxes around objects. Bring a YOLOX export:
#   vxpipe run pipelines/detect.yaml --set model=yolox_nano.onnx -i street.mp4
version: 1
params:
  model: null
  family: null       # null: recognise it from the model
  threshold: null    # null: the family's own
  iou: null
inputs:
  frame: ../samples/tour.mp4
nodes:
  objects: {op: detect, in: frame, model: $model, family: $family, threshold: $threshold, iou: $iou}
  view:    {op: draw, in: [frame, objects]}
outputs:
  objects: out/{stem}-objects.jsonl
  view: out/{stem}-objects.mp4
