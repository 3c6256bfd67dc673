"""Ops from images to images."""
