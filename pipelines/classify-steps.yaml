# classify.yaml with each step spelled out: a start for models that no task op covers.
version: 1
params:
  model: zoo:resnet18
inputs:
  frame: ../samples/tour.mp4
nodes:
  pixels:
    op: image_to_tensor
    in: frame
    size: [224, 224]
    fit: crop
    crop_fraction: 0.95
    interpolation: bicubic
    antialias: true
    scale: 1/255
    mean: [0.485, 0.456, 0.406]
    std: [0.229, 0.224, 0.225]
  logits: {op: infer, in: pixels, model: $model}
  top:    {op: top_k, in: logits, k: 5, softmax: true}
outputs:
  top: stdout
