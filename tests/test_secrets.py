from urllib.parse import unquote

import pytest

from vxpipe.errors import redact
from vxpipe.media.urls import public_name, split_url


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("rtsp://me:pw@cam/a", "rtsp://cam/a"),
        ("rtsp://first.last:p@s/s:1@cam:554/a b", "rtsp://cam:554/a b"),
        ("rtsp://me@home.example:pw@cam", "rtsp://cam"),
        ("rtsp://me:two words@cam", "rtsp://cam"),
        ("rtsp://me:two w@rds@cam", "rtsp://cam"),
        ("http://me:p@/w@host:80/a?to=me@b.example", "http://host:80/a?to=me@b.example"),
        ("http://host/a?sig=pw&auth=pw&b=1", "http://host/a?sig=***&auth=***&b=1"),
        ("srt://host:1?streamid=#!::u=me,s=pw", "srt://host:1?streamid=#!::u=me,s=***"),
        ("redis://:pw@host", "redis://host"),
        ("https://token@host/a", "https://host/a"),
        ("read /tmp/https:/me:pw@host/a", "read /tmp/https:/host/a"),
        (
            "http://cam/?user=me&password=pw&ch=${env.N}",
            "http://cam/?user=me&password=***&ch=${env.N}",
        ),
        ("rtsp://${env.USER}:pw@cam", "rtsp://cam"),
    ],
)
def test_credentials_are_removed(text, safe):
    assert redact(text) == safe


@pytest.mark.parametrize(
    "text",
    [
        "https://cdn.example/img/logo@2x.png",
        "https://cdn.example:8080/@me/post",
        "http://localhost:8080/@me",
        "http://[::1]:8080/@me",
        "http://nas:8080/hook?to=me@b.example",
        "hf://owner/repo@main/model.onnx",
        "rtsp://me:${env.PASSWORD}@cam/a?token=${env.TOKEN}",
        "rtsp://${env.USER}:${env.PASSWORD}@cam",
        "C:/photos/me@home.png",
    ],
)
def test_everything_else_is_kept(text):
    assert redact(text) == text


@pytest.mark.parametrize("user", ["me", "front door"])
@pytest.mark.parametrize("password", ["a@b c", "a b@c", "${a}", "a:b", "from a file\n"])
def test_an_unusual_login_is_sent_whole_and_is_in_no_name(user, password):
    uri = f"http://{user}:{password}@host/a?to=me@b.example"
    url = split_url(uri)
    assert (unquote(url.username), unquote(url.password)) == (user, password.strip())
    assert public_name(uri) == "http://host/a?to=me@b.example"
