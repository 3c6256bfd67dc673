"""Ops as ONNX, for a device and for export. Only `assembly` and `preparing` import `onnx`."""
