"""One plugin with a source, ops that merge with a model, a kind, events and a sink.

It uses only what the manual shows, as a user's plugin would.
"""

import json
import sqlite3
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import vxpipe as vx


@vx.source(schemes="embers")
def embers(uri: str, *, reds: list[int], interval: float = 1.0):
    """A red pixel that crosses a grey picture, below a white one that is brighter but not red."""
    for index, red in enumerate(reds):
        picture = np.full((64, 96, 3), 40, np.uint8)
        picture[5, 5] = 255
        picture[30 + 2 * index, 20 + 12 * index, 0] = red
        yield picture, index * interval


def red_over_green(pixel, *, floor):
    return pixel.channel("r") - pixel.channel("g") - floor


@vx.op(rule=lambda image: vx.ImageType("u8", image.size), formula=red_over_green)
def redness(image: vx.Image, *, floor: int = 0) -> vx.Image:
    pixels = image.numpy("rgb").astype(int)
    return vx.Image.from_numpy(np.uint8((pixels[..., 0] - pixels[..., 1] - floor).clip(0, 255)))


def rooted(pixels, *, gain):
    return gain * np.sqrt(pixels)


@vx.op(rule=lambda pixels: pixels, lowering=rooted)
def compress(pixels: vx.Tensor, *, gain: float = 1.0) -> vx.Tensor:
    numbers = rooted(pixels.numpy(), gain=gain)
    return vx.Tensor.from_numpy(numbers, layout=pixels.layout, geometry=pixels.geometry)


@vx.kind
@dataclass
class Ember:
    x: float
    y: float
    heat: float

    def draw(self, painter: vx.Painter) -> None:
        painter.dots([[self.x, self.y]], (0, 255, 255), radius=4)


@vx.op
def hottest(heat: vx.Tensor) -> Ember:
    plane = heat.numpy()[0, 0]
    row, column = np.unravel_index(plane.argmax(), plane.shape)
    return Ember(column + 0.5, row + 0.5, plane.max())


@vx.op
def flare(ember: Ember, *, above: float) -> vx.Events:
    return vx.Events([{"label": "flare", "heat": ember.heat}] if ember.heat > above else [])


@vx.sink(endings=".sqlite")
class Database:
    def __init__(self, path: Path, *, table: str = "results"):
        self.table = table
        self.database = sqlite3.connect(path)
        self.database.execute(f"drop table if exists {table}")  # an earlier run's
        self.database.execute(f"create table {table} (frame, time, record)")

    def write(self, stamp: vx.Stamp, values):
        row = stamp.frame, stamp.time, json.dumps(stamp.record(values))
        self.database.execute(f"insert into {self.table} values (?, ?, ?)", row)

    def close(self):
        self.database.commit()
        self.database.close()
