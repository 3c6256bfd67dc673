# A mask of skin-like colours, by the daylight rule of Kovač, Peer and Solina (2003):
# R > 95, G > 40, B > 20, R - G > 15 and R > B. It is a classic test graph and a poor detector:
# it takes wood and orange cloth, and misses dark skin.
version: 1
inputs:
  frame: ../samples/tour.mp4
nodes:
  rgb:         {op: color_convert, in: frame, to: rgb}
  r:           {op: channel_extract, in: rgb, channel: r}
  g:           {op: channel_extract, in: rgb, channel: g}
  b:           {op: channel_extract, in: rgb, channel: b}
  r_less_g:    {op: subtract, in: [r, g]}
  r_less_b:    {op: subtract, in: [r, b]}
  has_r:       {op: threshold, in: r, value: 95}
  has_g:       {op: threshold, in: g, value: 40}
  has_b:       {op: threshold, in: b, value: 20}
  r_over_g:    {op: threshold, in: r_less_g, value: 15}
  r_over_b:    {op: threshold, in: r_less_b, value: 0}
  has_r_and_g: {op: and, in: [has_r, has_g]}
  is_bright:   {op: and, in: [has_r_and_g, has_b]}
  is_reddish:  {op: and, in: [r_over_g, r_over_b]}
  skin:        {op: and, in: [is_bright, is_reddish]}
outputs:
  skin: out/{stem}-skin.mp4
