# Two models on one frame. It is decoded once, and both answers share a line.
version: 1
params:
  detector: zoo:detr-resnet-50-320
  classifier: zoo:resnet18
inputs:
  frame: ../samples/tour.mp4
nodes:
  objects: {op: detect, in: frame, model: $detector}
  top:     {op: classify, in: frame, model: $classifier, k: 3}
  view:    {op: draw, in: [frame, objects, top]}
outputs:
  objects: out/{stem}-both.jsonl
  top: out/{stem}-both.jsonl
  view: out/{stem}-both.mp4
