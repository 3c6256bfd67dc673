# Boxes around what has moved since the frame before, for a fixed camera. The sample only zooms,
# and slowly, so give it your own:
#   vxpipe run pipelines/frame-difference.yaml -i street.mp4
version: 1
params:
  threshold: 12
  min_area: 100    # pixels, at half size
inputs:
  frame: ../samples/tour.mp4
nodes:
  grey:    {op: color_convert, in: frame, to: u8}
  small:   {op: half_scale_gaussian, in: grey}
  before:  {op: delay, in: small}
  change:  {op: abs_diff, in: [small, before]}
  spread:  {op: gaussian_blur, in: change, sigma: 3}    # joins an object's edges into one patch
  mask:    {op: threshold, in: spread, value: $threshold}
  moving:  {op: connected_components, in: mask, min_area: $min_area, label: moving}
  view:    {op: draw, in: [frame, moving], labels: false}
outputs:
  moving: out/{stem}-moving.jsonl
  view: out/{stem}-moving.mp4
