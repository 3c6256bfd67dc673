"""Runs verified graphs: one frame at a time, or many at once."""
