"""Passes, lowering to ONNX, export and bundles."""
