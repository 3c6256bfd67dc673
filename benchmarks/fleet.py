"""What Ray costs beside one process, and whether a job of many files stays small.

It needs the development packages. The cluster is the tests': a node of one CPU for each core.
"""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import av
import psutil
from measuring import ENVIRONMENT, Spread, alternate

from vxpipe.inference.cores import usable_cores

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))
from servers import RAY_ON_LOOPBACK, ray_cluster  # noqa: E402
from support import write, write_video  # noqa: E402

FILES, FRAMES_A_FILE = 20, 100


def start(*arguments: object) -> psutil.Popen:
    command = [sys.executable, "-m", "vxpipe", "run", *map(str, arguments)]
    return psutil.Popen(command, env=ENVIRONMENT | RAY_ON_LOOPBACK, stderr=subprocess.PIPE)


def working_seconds(*flags: object) -> tuple[float, float]:
    """From the first result to the last, and for the whole process."""
    began, out = time.time(), Path(tempfile.mkdtemp(dir="."))
    with start("detect.yaml", "-o", f"found={out}/{{stem}}.jsonl", *flags) as child:
        while not any(out.iterdir()) and child.poll() is None:
            time.sleep(0.01)
        first = time.time()
        if child.wait():
            sys.exit(child.stderr.read().decode())
    return max(file.stat().st_mtime for file in out.iterdir()) - first, time.time() - began


def overhead(model: str, video: str, address: str, rounds: int) -> None:
    with av.open(video) as whole, av.open("part.mkv", "w") as part:
        stream = part.add_stream_from_template(whole.streams.video[0])
        for packet in islice((p for p in whole.demux(video=0) if p.size), FRAMES_A_FILE):
            packet.stream = stream
            part.mux(packet)
    os.mkdir("films")
    for index in range(FILES):
        os.link("part.mkv", f"films/{index}.mkv")
    text = f"inputs: {{frame: films}}\nnodes: {{found: {{op: detect, in: frame, model: {model}}}}}"
    write("detect.yaml", text)
    times = alternate(
        {"one": working_seconds, "ray": partial(working_seconds, "--ray", address)}, rounds
    )
    (one, one_whole), (ray, ray_whole) = (zip(*runs, strict=True) for runs in times.values())
    print(
        f"{FILES} files: {Spread(one):.1f} s in one process, {Spread(ray):.1f} s on Ray, which is "
        f"{Spread.of_ratios(ray, one):.2f} times. With start-up, {Spread(one_whole).median:.1f} "
        f"and {Spread(ray_whole).median:.1f} s."
    )


def many_files(count: int, *flags: object) -> None:
    folder = Path(tempfile.mkdtemp(dir="."))
    for index in range(count):
        os.link("tiny.mp4", folder / f"{index}.mp4")
    peaks, began = {"driver": 0, "actor": 0}, time.time()
    with start(
        "tiny.yaml", "-i", folder, "-o", f"dot={folder}/out/{{stem}}.jsonl", *flags
    ) as child:
        while child.poll() is None:
            for process in psutil.process_iter(["name"]):
                is_actor = process.info["name"].startswith("ray::Worker")
                with suppress(psutil.Error):
                    if is_actor or process.pid == child.pid:
                        role = "actor" if is_actor else "driver"
                        peaks[role] = max(peaks[role], process.memory_info().rss)
            time.sleep(0.5)
        summary = re.search(r"\d+ frames", child.stderr.read().decode())
    sizes = ", ".join(f"{role} {size / 1e6:.0f} MB" for role, size in peaks.items() if size)
    print(f"{count} files, {summary[0]}, {time.time() - began:.0f} s: {sizes}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=os.path.abspath, help="a detector")
    parser.add_argument("video", type=os.path.abspath)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--many", type=int, default=10_000, help="the files of the large job")
    given, nodes = parser.parse_args(), [{"num_cpus": 1}] * usable_cores()
    with tempfile.TemporaryDirectory() as scratch, ray_cluster(scratch, *nodes) as cluster:
        os.chdir(scratch)
        overhead(given.model, given.video, cluster.address, given.rounds)
        write_video("tiny.mp4", 2)
        write("tiny.yaml", "inputs: frame\nnodes: {dot: {op: image_to_tensor, in: frame, size: 1}}")
        for count in (given.many // 10, given.many):
            many_files(count, "--resume", "--ray", cluster.address)


if __name__ == "__main__":
    main()
