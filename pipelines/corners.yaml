# Harris corners, followed by optical flow through a delay, and found afresh every so often.
version: 1
params:
  reseed: 45    # frames
inputs:
  frame: ../samples/tour.mp4
nodes:
  zero:    {op: constant, value: 0}
  one:     {op: constant, value: 1}
  period:  {op: constant, value: $reseed}
  count:   {op: delay, in: next, initial: zero}
  next:    {op: scalar_operation, in: [count, one], operation: add}
  phase:   {op: scalar_operation, in: [count, period], operation: modulus}
  is_due:  {op: scalar_operation, in: [phase, zero], operation: equal}

  grey:    {op: color_convert, in: frame, to: u8}
  seeds:   {op: harris_corners, in: grey, min_distance: 15, max_corners: 200, when: is_due}
  now:     {op: gaussian_pyramid, in: grey, levels: 4}
  then:    {op: delay, in: now}
  before:  {op: delay, in: corners, initial: seeds}
  moved:   {op: optical_flow_pyr_lk, in: [then, now, before], subpixel: true}
  corners: {op: select, in: [is_due, seeds, moved]}
  view:    {op: draw, in: [frame, corners]}
outputs:
  corners: out/{stem}-corners.jsonl
  view: out/{stem}-corners.mp4
