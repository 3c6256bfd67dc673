"""Makes samples/tour.mp4 and the clip of `vxpipe init`: zooms into the photos beside this file."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import PIL.Image

import vxpipe as vx

HERE = Path(__file__).parent
WIDTH, HEIGHT = 640, 480
# The photo, the point to zoom towards, and the share of its width seen first and last.
TOUR = [
    ("chelsea.png", (0.5, 0.5), 0.88, 0.76),
    ("coffee.png", (0.48, 0.48), 0.88, 0.74),
]
STARTER = [("astronaut.png", (0.3, 0.0), 1.0, 0.97)]


def frames(shots: list, frames_each: int) -> Iterator[np.ndarray]:
    for name, (across, down), first, last in shots:
        photo = PIL.Image.open(HERE / "photos" / name)
        for share in np.linspace(first, last, frames_each):
            width = share * photo.width
            height = width * HEIGHT / WIDTH
            left, top = across * (photo.width - width), down * (photo.height - height)
            box = (left, top, left + width, top + height)
            yield np.asarray(photo.resize((WIDTH, HEIGHT), PIL.Image.Resampling.BICUBIC, box))


if __name__ == "__main__":
    graph = vx.Graph()
    graph.output("tour", graph.input("picture"))
    pipe = vx.compile(graph)
    pipe.run(frames(TOUR, 45), outputs={"tour": HERE / "tour.mp4"})
    pipe.run(frames(STARTER, 6), outputs={"tour": HERE.parent / "vxpipe/cli/sample.mp4"})
