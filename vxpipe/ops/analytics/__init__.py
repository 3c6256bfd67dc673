"""Ops that follow a scene over time."""
