# Two "cameras" that are files, each with a line of its own. Open the address that it prints.
#   vxpipe run samples/multi_camera_counter.yaml --set north=a.mp4 --set south=b.mp4
extends: ../pipelines/count-line.yaml
params:
  north: tour.mp4
  south: tour.mp4
inputs:
  frame:
    - {name: north, uri: $north, realtime: true, loop: true, params: {line: [[0.5, 0], [0.5, 1]]}}
    - {name: south, uri: $south, realtime: true, loop: true, params: {line: [[0, 0.6], [1, 0.6]]}}
outputs:
  passed.events: null
  passed.totals: out/{name}-counts.jsonl
  view: preview
