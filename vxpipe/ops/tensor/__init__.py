"""Ops that make, run and unmake tensors."""
