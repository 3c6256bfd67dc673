# Classifies on the first NVIDIA GPU, or stops and says why it cannot.
extends: ../pipelines/classify.yaml
params:
  model: zoo:resnet50
runtime:
  provider:
    name: cuda
    device_id: 0
    options: {arena_extend_strategy: kSameAsRequested}
