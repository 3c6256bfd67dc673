version: 1
params: {level: 100}
inputs:
  frame: {uri: in, color_range: full}
nodes:
  small:  {op: resize, in: frame, size: [2, 2], on_error: skip}
  grey:   {op: color_convert, in: small, to: u8}
  lit:    {op: threshold, in: grey, value: $level, every: 1}
  pixels: {op: image_to_tensor, in: lit, size: [1, 1], order: gray, scale: 1/255}
outputs:
  grey: null
  pixels: out/{stem}.jsonl
runtime: {provider: cpu, workers: 2}
