"""The pointwise ops as formulas, from which both machine code and ONNX are made."""
