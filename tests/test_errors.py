import pytest

from vxpipe.errors import redact


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("rtsp://me:pw@cam/a", "rtsp://cam/a"),
        ("rtsp://first.last:p@s/s:1@cam:554/a b", "rtsp://cam:554/a b"),
        ("rtsp://me@home.example:pw@cam", "rtsp://cam"),
        ("rtsp://me:two words@cam", "rtsp://cam"),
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
        "hf://owner/repo@main/model.onnx",
        "rtsp://me:${env.PASSWORD}@cam/a?token=${env.TOKEN}",
        "rtsp://${env.USER}:${env.PASSWORD}@cam",
        "C:/photos/me@home.png",
    ],
)
def test_everything_else_is_kept(text):
    assert redact(text) == text
