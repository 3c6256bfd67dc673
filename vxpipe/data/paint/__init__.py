"""Puts shapes and text on pictures. It imports OpenCV, so kinds import it for typing only."""
