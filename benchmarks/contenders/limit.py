"""Prints the CPU seconds a frame of bare decoding and of bare inference, each on one thread.

python limit.py MODEL VIDEO
"""

import json
import sys
import time

import av
import numpy as np
from recipes import open_session, runner

SECONDS_OF_INFERENCE = 2


def main(model, video):
    with av.open(video) as container:
        container.streams.video[0].codec_context.thread_count = 1
        start = time.process_time()
        count = sum(1 for _ in container.decode(video=0))
        decoding = (time.process_time() - start) / count

    run, shape = runner(open_session(model, "CPUExecutionProvider", threads=1))
    blob = np.random.default_rng(0).random((1, 3, *shape), np.float32)
    for _ in range(3):
        run(blob)
    start, count = time.thread_time(), 0
    while time.thread_time() - start < SECONDS_OF_INFERENCE:
        run(blob)
        count += 1
    print(json.dumps([decoding, (time.thread_time() - start) / count]))


if __name__ == "__main__":
    main(*sys.argv[1:])
