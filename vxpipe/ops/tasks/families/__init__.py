"""The ways that detectors lay out their outputs, one module for each."""
