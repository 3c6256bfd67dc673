# Find objects, then ask a classifier about each: "cat" becomes "Egyptian cat".
version: 1
params:
  detector: zoo:detr-resnet-50-320
  classifier: zoo:resnet18
  threshold: null
  classes: null
inputs:
  frame: ../samples/tour.mp4
nodes:
  objects: {op: detect, in: frame, model: $detector, threshold: $threshold, classes: $classes}
  kind:    {op: classify, in: frame, each: objects, model: $classifier, k: 1}
  view:    {op: draw, in: [frame, kind]}
outputs:
  kind: out/{stem}-kinds.jsonl
  view: out/{stem}-kinds.mp4
