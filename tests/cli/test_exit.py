"""A process may end while its threads wait in FFmpeg."""

import json
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager

import pytest
from servers import HOST, PATIENCE
from support import noise, write, write_video

from vxpipe.runtime.scheduler import Scheduler

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="it needs glibc's exit handlers"),
]

# A thread that calls into Python after it has shut down crashes. A C exit handler sleeps, to give
# it time, and several threads check their timeouts out of step. On a slow machine they could all
# be ended during the shutdown instead, so Python's last exit handler listens for their calls too.
THREADS = 5
LINGER = """
import atexit, ctypes, gc, os, sys, time
libc = ctypes.CDLL(None)
libc["__cxa_atexit"](libc.usleep, ctypes.c_void_p(300_000), None)

@atexit.register
def listen():
    real, time.monotonic = time.monotonic, lambda: os._exit(99)
    time.sleep(0.3)
    time.monotonic = real
"""
COMMAND = "from vxpipe.cli.main import main; main()"
PROGRAM = """
import json, threading
import vxpipe as vx
graph = vx.Graph()
graph.output("out", graph.input("frame", vx.Image))
for source in json.loads(sys.argv[1]):
    threading.Thread(target=list, args=[vx.compile(graph).stream(source)], daemon=True).start()
sys.stdin.read()
gc.freeze()
"""


@contextmanager
def hung(url, script, arguments, answer=b""):
    """A child whose servers have sent `answer`, and will send no more."""
    with ExitStack() as stack:
        server = stack.enter_context(socket.create_server((HOST, 0)))
        server.settimeout(PATIENCE)
        uri = url.format(f"{HOST}:{server.getsockname()[1]}")
        sources = [{"uri": uri, "name": f"s{n}", "timeout": 600} for n in range(THREADS)]
        command = [sys.executable, "-c", LINGER + script, *arguments(json.dumps(sources))]
        child = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE))
        stack.callback(child.kill)
        for _ in sources:
            connection = stack.enter_context(server.accept()[0])
            connection.recv(1)
            connection.sendall(answer)
            time.sleep(0.1 / THREADS)
        yield child


def test_ctrl_c_while_servers_hang():
    def arguments(sources):
        return "run", write("job.yaml", f"inputs: {{frame: {sources}}}\noutputs: frame")

    with hung("rtsp://{}/a", COMMAND, arguments) as child:
        child.send_signal(signal.SIGINT)
        assert child.wait(PATIENCE) == 130


@pytest.mark.parametrize("url", ["rtsp://{}/a", "https://{}/a", "http://{}/a.mp4"])
def test_a_program_ends_while_servers_hang(url):
    with hung(url, PROGRAM, lambda sources: [sources]) as child:
        child.stdin.close()
        assert child.wait(PATIENCE) == 0


@pytest.mark.parametrize("url", ["http://{}/live", "http://{}/a.mkv"])
def test_a_program_ends_while_servers_stall_midway(url):
    video = write_video("a.mkv", noise(60, 16, 16)).read_bytes()
    answer = b"HTTP/1.0 200 OK\r\n\r\n" + video[:-2000]
    with hung(url, PROGRAM, lambda sources: [sources], answer) as child:
        time.sleep(0.5)
        child.stdin.close()
        assert child.wait(PATIENCE) == 0


def test_a_signal_that_comes_as_a_wait_runs_out_still_stops_the_run():
    stopping, released, gave_up = threading.Event(), threading.Event(), []

    def silent_source():
        gave_up.append(not released.wait(10))
        yield from ()

    def stop(number, frame):
        time.sleep(0.2)  # past the end of the wait that the signal broke into
        stopping.set()

    main = threading.get_ident()
    before = signal.signal(signal.SIGUSR1, stop)
    threading.Timer(0.05, signal.pthread_kill, [main, signal.SIGUSR1]).start()
    try:
        assert list(Scheduler([silent_source()], 1, stopping).results()) == []
        assert not any(gave_up)
    finally:
        released.set()
        signal.signal(signal.SIGUSR1, before)
