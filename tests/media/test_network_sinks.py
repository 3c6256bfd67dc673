import base64
import json
import threading
import time
from contextlib import suppress

import av
import pytest
from servers import HOST, PASSWORD, Broker, eventually, free_port, silent_server, web_server
from support import assert_quadrants, boxes, cli, load, write, write_video

import vxpipe as vx
from vxpipe.media.sinks import outbox

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _little_patience(monkeypatch):
    monkeypatch.setattr(outbox, "_PATIENCE_SECONDS", 1.5)


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as started:
        yield started


def numbers_to(sink):
    return load(f"inputs: {{n: {{kind: int}}}}\noutputs: {{n: {json.dumps(sink)}}}")


class Background(threading.Thread):
    def __init__(self, pipe, source=None):
        super().__init__(daemon=True)
        self.pipe, self.source = pipe, source
        self.start()

    def run(self):
        with suppress(vx.Error):
            self.report = self.pipe.run(self.source)

    @property
    def sink(self):
        (stats,) = eventually(lambda: self.pipe.stats().sinks.values())
        return stats


def test_events_go_to_each_streams_topic_and_quiet_frames_do_not(broker):
    pipe = load(f"""
        inputs: {{objects: {{kind: detections}}}}
        nodes:
          tracks: {{op: track, in: objects}}
          passed: {{op: count_line, in: tracks, line: [[100, 0], [100, 200]]}}
        outputs:
          passed.events: "{broker.url("doors/{name}")}"
          passed.totals: "{broker.url("doors/{name}")}"
    """)
    feeds = [vx.Feed(name, kind=vx.Detections, overload="block") for name in ("north", "a/#+")]
    with broker.subscription() as messages:
        run = Background(pipe, feeds)
        for step in range(30):
            for feed in feeds:
                feed.push(boxes([5 * step, 50, 5 * step + 40, 150], scores=[0.9]), step / 25)
        for feed in feeds:
            feed.close()
        run.join()
        eventually(lambda: len(messages) == 2)
    assert {topic: body["source"] for topic, body in messages} == {
        "doors/north": "north",
        "doors/a___": "a/#+",
    }
    assert [len(body["passed.events"]) for _, body in messages] == [1, 1]
    label = f"mqtt://{HOST}:{broker.port}/doors/{{name}}"
    assert (run.report.sent, run.report.lost) == ({label: 2}, {label: 0})


def test_messages_wait_for_a_broker_that_has_died(broker):
    feed = vx.Feed(kind=int, overload="block")
    run = Background(numbers_to({"uri": broker.url("{name}"), "retain": True}), feed)
    feed.push(0)
    eventually(lambda: run.sink.sent)
    broker.kill()
    for value in range(1, 20):
        feed.push(value)
    eventually(lambda: run.sink.waiting == 19 and run.sink.fault)
    broker.start()
    eventually(lambda: run.sink.sent == 20)
    with broker.subscription() as messages:
        assert eventually(lambda: messages)[0][1]["n"] == 19
    feed.close()
    run.join()


def test_a_wrong_password_shows_before_the_first_message(broker, caplog):
    with vx.Feed(kind=int) as feed:
        run = Background(numbers_to(broker.url("a", "hunter3")), feed)
        assert eventually(lambda: run.sink.fault) == "Not authorized"
    run.join()
    assert "hunter3" not in caplog.text


def hook(statuses=()):
    """It answers with `statuses`, and then 200."""
    statuses, calls = iter(statuses), []

    def handle(request):
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        calls.append((request.path, request.headers, json.loads(body or "null")))
        request.send_response(next(statuses, 200))
        request.send_header("Location", "/elsewhere")
        request.end_headers()

    return handle, calls


def test_a_webhook_gets_each_line_with_its_credentials():
    handle, calls = hook()
    with web_server(handle) as url:
        uri = url.replace("//", f"//me:{PASSWORD}@") + "/in/{name}?é=1"
        report = numbers_to({"uri": uri, "headers": {"X-Site": "7"}}).run(range(3))
    assert [body["n"] for _, _, body in calls] == [0, 1, 2]
    path, headers, _ = calls[0]
    assert (path, headers["X-Site"]) == ("/in/iterable?%C3%A9=1", "7")
    assert base64.b64decode(headers["Authorization"].split()[1]).decode() == f"me:{PASSWORD}"
    assert "hun" not in str(report)


def test_passing_failures_are_retried_and_refusals_and_redirects_are_lost():
    handle, calls = hook([503, 200, 400, 302, 429])
    with web_server(handle) as url:
        report = numbers_to(url).run(range(4))
    assert [body["n"] for _, _, body in calls] == [0, 0, 1, 2, 3, 3]
    assert (report.sent, report.lost) == ({url: 2}, {url: 2})


def test_a_full_queue_loses_the_oldest_once_the_server_has_stalled():
    (handle, calls), port, feed = hook(), free_port(), vx.Feed(kind=int, overload="block")
    run = Background(numbers_to({"uri": f"http://{HOST}:{port}", "queue": 5}), feed)
    feed.push(0)
    eventually(lambda: run.sink.fault)
    for value in range(1, 30):
        feed.push(value)
    eventually(lambda: run.sink.lost == 24)
    with web_server(handle, port=port):
        eventually(lambda: run.sink.sent == 6)
        feed.close()
        run.join()
    assert [body["n"] for _, _, body in calls] == [0, 25, 26, 27, 28, 29]


def test_a_live_stream_never_waits_for_a_server(monkeypatch):
    monkeypatch.setattr(outbox, "_PATIENCE_SECONDS", 600)
    with silent_server() as address, numbers_to({"uri": f"http://{address}", "queue": 2}) as pipe:
        run = Background(pipe, feed := vx.Feed(kind=int))
        for value in range(30):
            feed.push(value)
            eventually(lambda: pipe.stats().frames > value)  # noqa: B023
        assert run.sink.lost >= 27
    run.join()


def test_a_long_file_loses_nothing_on_its_way_to_a_broker(broker, monkeypatch):
    monkeypatch.setattr(outbox, "_PATIENCE_SECONDS", 30)
    with broker.subscription() as messages:
        report = numbers_to({"uri": broker.url("a"), "queue": 100}).run(range(3000))
        assert list(report.lost.values()) == [0]
        eventually(lambda: len(messages) == 3000)
    assert [body["n"] for _, body in messages] == list(range(3000))


@pytest.mark.parametrize("queue", [1, 5])
def test_nor_to_a_webhook_that_is_slow_or_fails_for_a_while(queue, monkeypatch):
    monkeypatch.setattr(outbox, "_PATIENCE_SECONDS", 30)
    handle, calls = hook([200, 503, 503])
    with web_server(lambda request: (time.sleep(0.01), handle(request))) as url:
        report = numbers_to({"uri": url, "queue": queue}).run(range(60))
    assert (report.sent, report.lost) == ({url: 60}, {url: 0})
    assert sorted({body["n"] for _, _, body in calls}) == list(range(60))


def test_nor_to_a_media_server(media_server, monkeypatch):
    monkeypatch.setattr(outbox, "_PATIENCE_SECONDS", 30)
    pipe = load(f"inputs: [frame]\noutputs: {{frame: '{media_server.url(path='lobby')}'}}")
    report = pipe.run(write_video("a.mp4", 200))
    assert (*report.sent.values(), *report.lost.values()) == (200, 0)


def test_a_run_that_lost_a_message_says_so_in_its_status():
    write_video("a.mp4", 3)
    job = write("job.yaml", "inputs: {frame: a.mp4}\nnodes: {n: {op: constant, value: 1}}")
    write("job.yaml", job.read_text() + "\noutputs: [n]")
    with web_server(hook([200, 400])[0]) as url:
        assert "sent 2 to" in cli("run", job, "-o", f"n={url}", status=1).stderr
        cli("run", job, "-o", f"n={url}")


@pytest.mark.parametrize("scheme", ["mqtt", "http"])
def test_a_silent_server_is_given_up_on(scheme):
    with silent_server() as address:
        report = numbers_to(f"{scheme}://{address}/a").run(range(500))
    assert (report.frames, *report.lost.values()) == (500, 500)


@pytest.mark.parametrize("protocol", ["rtsp", "rtmp"])
def test_publishing_goes_on_after_the_server_restarts(media_server, protocol):
    def watch():
        with suppress(av.FFmpegError):
            options = {"rtsp_transport": "tcp"}
            with av.open(media_server.url(path="lobby"), options=options, timeout=10) as stream:
                return [next(stream.decode(video=0)).to_ndarray(format="rgb24")]
        time.sleep(0.2)
        return None

    write_video("a.mp4")
    with load(f"""
        inputs: {{frame: {{uri: a.mp4, name: lobby, realtime: true, loop: true}}}}
        outputs: {{frame: "{media_server.url(protocol, "{name}")}"}}
    """) as pipe:
        run = Background(pipe)
        assert_quadrants(*eventually(watch))
        media_server.kill()
        eventually(lambda: run.sink.fault and run.sink.lost)
        media_server.start()
        assert_quadrants(*eventually(watch))
    run.join()


def test_a_published_stream_that_ends_does_not_hold_up_the_others(monkeypatch):
    monkeypatch.setattr(outbox, "_PATIENCE_SECONDS", 600)
    write_video("a.mp4")
    with (
        silent_server() as address,
        load(f"""
        inputs: {{frame: [a.mp4, {{uri: a.mp4, name: cam, realtime: true, loop: true}}]}}
        outputs: {{frame: "rtsp://{address}/{{name}}"}}
    """) as pipe,
    ):
        run = Background(pipe)
        eventually(lambda: pipe.stats().frames > 50)
        assert pipe.stats().streams["cam"].dropped < 50
    run.join()
    assert run.sink.lost == pipe.stats().frames


def test_secret_headers_are_not_written_down(monkeypatch, caplog):
    monkeypatch.setenv("KEY", "hunter3")
    headers = {"Authorization": "Bearer hunter2", "X-Api-Key": "${env.KEY}", "X-Site": "north"}
    graph = numbers_to({"uri": f"http://{HOST}/a", "headers": headers}).graph
    for text in (vx.to_yaml(graph), vx.to_json(graph)):
        assert ("hunter" in text, "${env.KEY}" in text, "north" in text) == (False, True, True)
    assert "Authorization is not written" in caplog.text
