"""Where boxes are going: a Kalman filter in seconds, for all tracks at once.

A box is its centre's x and y, its width and its height. Each has a velocity, and is filtered apart
from the others. All noise is in units of the box's size, so resolution does not matter.
"""

from __future__ import annotations

import numpy as np

from vxpipe.data.arrays import Array

STATE = np.dtype([(name, "f8", 4) for name in ("at", "velocity", "pp", "pv", "vv")])
"""The estimates, and the three entries of each one's covariance."""

_DETECTOR_ERROR = 0.1
_DISTRUST = 0.4
_UNKNOWN_SPEED = np.array([3.0, 3.0, 0.5, 0.5])
"""Box sizes a second, for an object that has just appeared."""
_UNKNOWN_STEP = np.array([0.4, 0.4, 0, 0])
"""Box sizes a frame, if that is more: a ball is small and fast."""
_SPEED_DRIFT = np.array([0.6, 0.6, 0.2, 0.2])
"""How much speed changes in a second."""
_WANDER = 0.05
"""How far a box strays in a second from where its speed takes it: limbs move, cameras shake."""
_COAST_SECONDS = np.array([4.0, 4.0, 0.5, 0.5])
"""Unobserved, a speed dies away over this time. It keeps a long gap from flinging a box off."""


def start(boxes: Array, interval: float) -> Array:
    states = np.zeros(len(boxes), STATE)
    states["at"] = _centred(boxes)
    states["pp"] = (_DETECTOR_ERROR * _scale(states)) ** 2
    speed = np.maximum(_UNKNOWN_SPEED, _UNKNOWN_STEP / interval)
    states["vv"] = (speed * _scale(states)) ** 2
    return states


def predict(states: Array, seconds: float) -> None:
    kept = np.exp(-seconds / _COAST_SECONDS)
    span = _COAST_SECONDS * (1 - kept)
    scale = _scale(states)
    drift, pv, vv = (_SPEED_DRIFT * scale) ** 2, states["pv"], states["vv"]
    states["pp"] += 2 * span * pv + span**2 * vv + drift * span**3 / 3
    states["pp"] += (_WANDER * scale) ** 2 * span
    states["pv"] = kept * (pv + span * vv + drift * span**2 / 2)
    states["vv"] = kept**2 * vv + drift * span
    states["at"] += span * states["velocity"]
    states["velocity"] *= kept


def corrected(states: Array, boxes: Array) -> Array:
    states = states.copy()
    surprise = _centred(boxes) - states["at"]
    # A box far from the expected one has usually taken in a neighbour, or lost half its object.
    # Trusting it less, as a Student's t model of the error would, keeps it from bending the path.
    distance = (surprise**2 / _measurement_variance(states)).sum(axis=1, keepdims=True)
    variance = states["pp"] + (1 + _DISTRUST * distance) * (_DETECTOR_ERROR * _scale(states)) ** 2
    gain, speed_gain = states["pp"] / variance, states["pv"] / variance
    states["at"] += gain * surprise
    states["velocity"] += speed_gain * surprise
    states["vv"] -= speed_gain * states["pv"]
    states["pv"] *= 1 - gain
    states["pp"] *= 1 - gain
    return states


def expected_boxes(states: Array) -> Array:
    centres, halves = states["at"][:, :2], np.abs(states["at"][:, 2:]) / 2
    return np.concatenate([centres - halves, centres + halves], axis=1)


def distances(states: Array, boxes: Array) -> Array:
    """The squared Mahalanobis distance from each state to each box."""
    surprise = _centred(boxes) - states["at"][:, None]
    return np.asarray((surprise**2 / _measurement_variance(states)[:, None]).sum(axis=2))


def _measurement_variance(states: Array) -> Array:
    return np.asarray(states["pp"] + (_DETECTOR_ERROR * _scale(states)) ** 2)


def _scale(states: Array) -> Array:
    return np.asarray(np.sqrt(np.abs(states["at"][:, 2:].prod(axis=1, keepdims=True))) + 1e-6)


def _centred(boxes: Array) -> Array:
    return np.concatenate([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]], axis=1)
