"""What a job needs if its streams are to run apart from each other."""

from __future__ import annotations

from vxpipe.errors import Error
from vxpipe.runtime.job import Job


def require_own_files(job: Job, flag: str) -> None:
    for sink in job.sinks:
        if sink.prints or (sink.layout and not sink.layout.is_per_source):
            ending = sink.layout.ending if sink.layout else ".jsonl"
            example = f"-o {sink.outputs[0]}=out/{{stem}}{ending}"
            raise Error(
                f"{flag} needs files of its own for each source, and all would share {sink.label}",
                f"put {{stem}} or {{name}} in the name, as in {example}",
            )
