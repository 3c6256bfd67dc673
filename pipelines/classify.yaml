# What does each frame show? Preprocessing and labels come with the model.
version: 1
params:
  model: zoo:resnet18
  k: 5
inputs:
  frame: ../samples/tour.mp4
nodes:
  top:  {op: classify, in: frame, model: $model, k: $k}
  view: {op: draw, in: [frame, top]}
outputs:
  top: out/tour.jsonl
  view: out/tour.mp4
