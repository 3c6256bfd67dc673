"""Makes samples/tour.mp4: a slow zoom into each of the photos beside this file."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import PIL.Image

import vxpipe as vx

HERE = Path(__file__).parent
WIDTH, HEIGHT, FRAMES_EACH = 640, 480, 45
# The photo, the point to zoom towards, and the share of its width seen first and last.
SHOTS = [
    ("chelsea.png", (0.5, 0.5), 0.88, 0.76),
    ("coffee.png", (0.48, 0.48), 0.88, 0.74),
]


def frames() -> Iterator[np.ndarray]:
    for name, (across, down), first, last in SHOTS:
        photo = PIL.Image.open(HERE / "photos" / name)
        for share in np.linspace(first, last, FRAMES_EACH):
            width = share * photo.width
            height = width * HEIGHT / WIDTH
            left, top = across * (photo.width - width), down * (photo.height - height)
            box = (left, top, left + width, top + height)
            yield np.asarray(photo.resize((WIDTH, HEIGHT), PIL.Image.Resampling.BICUBIC, box))


if __name__ == "__main__":
    graph = vx.Graph()
    graph.output("tour", graph.input("picture"))
    vx.compile(graph).run(frames(), outputs={"tour": HERE / "tour.mp4"})
