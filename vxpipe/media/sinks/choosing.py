"""The sink that a name asks for."""

from __future__ import annotations

from vxpipe.graph.document import Endpoint
from vxpipe.media.objects import is_stored
from vxpipe.media.sinks import formats
from vxpipe.media.sinks.files import FileSink
from vxpipe.media.sinks.screens import PreviewSink, WindowSink
from vxpipe.media.sinks.sink import Sink


def make_sink(endpoint: Endpoint) -> Sink:
    format = formats.sink_format(endpoint.uri)
    if is_stored(endpoint.uri):
        from vxpipe.media.sinks.stored import StoredSink

        return StoredSink(endpoint, format)
    if format.suffixes:
        return FileSink(endpoint, format)
    if format is formats.PUBLISHED:
        from vxpipe.media.sinks.publishing import PublishingSink

        return PublishingSink(endpoint, format)
    if format.kinds is None:
        from vxpipe.media.sinks.messages import MessageSink

        return MessageSink(endpoint, format)
    return (PreviewSink if format is formats.PREVIEW else WindowSink)(endpoint, format)
