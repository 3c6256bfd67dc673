"""Replacing an ONNX operator that a provider lacks by ones that it has."""
