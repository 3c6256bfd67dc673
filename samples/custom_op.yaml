# Needs no model: vxpipe run samples/custom_op.yaml
version: 1
plugins: [custom_op.py]
inputs:
  frame: tour.mp4
nodes:
  sharp:  {op: sharpness, in: frame}
  steady: {op: running_mean, in: sharp, window: 5}
outputs:
  sharp: out/sharpness.csv
  steady: out/sharpness.csv
