"""The attributes that passes leave on nodes for the runtime."""

PREFIX = "vxpipe."

BUFFERS = f"{PREFIX}buffers"
"""For each output, the number of the buffer that it is written to, or None."""

LOWERED = f"{PREFIX}lowered"
"""The ONNX `file` to run in the node's place, and what the runtime must know of it."""
