"""Puts results on pictures."""
