# Canny edges, the straight lines among them, and the histogram of the frame's brightness.
version: 1
params:
  lower: 40
  upper: 100
inputs:
  frame: ../samples/tour.mp4
nodes:
  grey:   {op: color_convert, in: frame, to: u8}
  smooth: {op: gaussian3x3, in: grey}
  edges:  {op: canny_edge_detector, in: smooth, lower: $lower, upper: $upper}
  lines:  {op: hough_lines_p, in: edges, threshold: 60, line_length: 60}
  levels: {op: histogram, in: grey, num_bins: 32}
  view:   {op: draw, in: [edges, lines, levels]}
outputs:
  lines: out/{stem}-edges.jsonl
  levels: out/{stem}-edges.jsonl
  view: out/{stem}-edges.mp4
