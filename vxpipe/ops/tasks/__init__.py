"""Ops that answer a question with a model."""
