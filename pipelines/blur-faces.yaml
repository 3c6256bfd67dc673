# Blur every face that is found. Look through the result: no detector finds them all.
# Bring YuNet, from OpenCV's model zoo:
#   vxpipe run pipelines/blur-faces.yaml --set model=yunet.onnx -i street.mp4
# For photos, add -o 'view=out/{stem}.jpg'.
version: 1
params:
  model: null
  threshold: 0.4    # low, as a face missed costs more than a wall blurred
  method: blur      # or pixelate, or fill
  tile: null        # for small faces and a model of fixed size, as in [640, 640]
inputs:
  frame: ../samples/photos/astronaut.png
nodes:
  faces: {op: detect, in: frame, model: $model, threshold: $threshold, tile: $tile,
          whole_frame: true}
  view:  {op: redact, in: [frame, faces], method: $method, margin: 0.2}
outputs:
  view: out/{stem}-blurred.mp4
