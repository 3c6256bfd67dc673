# Classifies what the first camera sees, on any DirectX 12 GPU under Windows, in a window.
extends: ../pipelines/classify.yaml
inputs:
  frame: {uri: "camera:0", size: [1280, 720], rate: 30}
outputs:
  top: null
  view: window
runtime:
  provider: directml
