"""Sources and sinks in one file, with public names only. Tests copy it beside their pipelines."""

import enum
import gzip
import json
import socket
import sqlite3
import zipfile
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

import numpy as np
from annotated_types import Ge

import vxpipe as vx


class Tone(enum.Enum):
    DARK = "dark"
    LIGHT = "light"


@vx.op
def level(image: vx.Image) -> int:
    return int(image.numpy()[0, 0])


@vx.source(schemes="ramp")
def ramp(uri: str, *, frames: Annotated[int, Ge(1)] = 3, label: str = ""):
    """It refills one buffer."""
    pixels = np.empty((4, 6), np.uint8)
    for index in range(frames):
        pixels[:] = index + len(label)
        yield pixels


@vx.source(endings=".levels")
def levels(path: Path, *, tone: Tone = Tone.DARK):
    """Lines of a time and a grey level."""
    for line in path.read_text().splitlines():
        time, grey = map(float, line.split())
        yield np.full((4, 6), grey if tone is Tone.DARK else 255 - grey, np.uint8), time


@vx.source(endings=".db", holds=int)
class Table:
    """Its connection works only on the thread that made it."""

    def __init__(self, path: Path):
        self.database = sqlite3.connect(path)

    def __iter__(self):
        return (number for (number,) in self.database.execute("select n from numbers"))

    def close(self):
        self.database.close()


def has_port(uri, options):
    if urlsplit(uri).port is None:
        raise vx.Error(f"{uri} has no port", "add one")


@vx.source(schemes="bytes", live=True, check=has_port)
def received(uri: str):
    """A picture for each byte from a server. 255 ends the stream."""
    url = urlsplit(uri)
    with socket.create_connection((url.hostname, url.port), 5) as connection:
        connection.settimeout(0.02)
        while True:
            try:
                byte = connection.recv(1)
            except TimeoutError:
                yield None
                continue
            if not byte:
                raise ConnectionError(f"{uri} hung up")
            if byte == b"\xff":
                return
            yield np.full((4, 6), byte[0], np.uint8)


@vx.sink(endings=".jsonl.gz", appends=True)
class Zipped:
    def __init__(self, path: Path, facts: vx.FileFacts, *, style: Literal["a", "b"] = "a"):
        self.file = gzip.open(path, "at" if facts.appends else "wt")  # noqa: SIM115

    def write(self, stamp: vx.Stamp, values):
        print(json.dumps(stamp.record(values)), file=self.file)

    def close(self):
        self.file.close()


@vx.sink(endings=".cbz", holds=vx.Image, title="an album")
class Album:
    def __init__(self, path: Path):
        self.archive = zipfile.ZipFile(path, "w")

    def write(self, stamp: vx.Stamp, values):
        for image in values.values():
            self.archive.writestr(str(stamp.frame), image.numpy().tobytes())

    def close(self):
        self.archive.close()


@vx.sink(endings=".raw", holds=vx.Image, still=True)
class Raw:
    def __init__(self, path: Path):
        self.path = path

    def write(self, stamp: vx.Stamp, values):
        self.path.write_bytes(next(iter(values.values())).numpy().tobytes())


@vx.sink(schemes="acked", queued=True)
class Acknowledged:
    """A line for each frame, which the server answers with a byte."""

    def __init__(self, uri: str, *, tag: str):
        url, self.tag = urlsplit(uri), tag
        self.connection = socket.create_connection((url.hostname, url.port), 5)

    def write(self, stamp: vx.Stamp, values):
        self.connection.sendall(f"{self.tag} {stamp.frame}\n".encode())
        if not self.connection.recv(1):
            raise ConnectionError("no answer")

    def close(self):
        self.connection.close()
