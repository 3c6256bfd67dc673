"""What a job needs if its streams are to run apart from each other."""

from __future__ import annotations

from vxpipe.errors import Error
from vxpipe.media.sinks.files import FileSink
from vxpipe.runtime.job import Job


def require_own_files(job: Job, flag: str) -> None:
    for sink in job.sinks:
        if isinstance(sink, FileSink) and not (sink.template and sink.template.per_source):
            example = f"-o {sink.outputs[0]}=out/{{stem}}{sink.format.suffixes[0]}"
            raise Error(
                f"{flag} needs files of its own for each source, and all would share {sink.label}",
                f"put {{stem}} or {{name}} in the name, as in {example}",
            )
