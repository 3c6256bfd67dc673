# Classifies a folder of photos on the CPU: one table for all, and a captioned copy of each.
extends: ../pipelines/classify.yaml
params:
  k: 3
inputs:
  frame: ../samples/photos
outputs:
  top: out/photos.csv
  view: out/photos/{stem}.jpg
runtime:
  provider: cpu
