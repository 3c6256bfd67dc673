"""The commands and their flags."""

from __future__ import annotations

import gc
import json
from pathlib import Path
from typing import Annotated

import typer

import vxpipe
from vxpipe.cli import doctor as diagnosis
from vxpipe.cli import reference, terminal
from vxpipe.cli.arguments import read_job
from vxpipe.cli.running import run_job
from vxpipe.cli.terminal import ExitStatus, exiting_on_error
from vxpipe.config.plugins import import_plugin
from vxpipe.config.schema import pipeline_schema
from vxpipe.graph.registry import registry
from vxpipe.runtime.pipeline import MAX_WORKERS, Pipeline

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

File = Annotated[str, typer.Argument(metavar="FILE", help="A pipeline file.", show_default=False)]
Inputs = Annotated[
    list[str] | None,
    typer.Option(
        "-i",
        "--input",
        metavar="[NAME=]SOURCE",
        help="A video, image, folder or glob, in place of the file's. Repeat for more.",
    ),
]
Outputs = Annotated[
    list[str] | None,
    typer.Option(
        "-o",
        "--output",
        metavar="NAME=SINK",
        help="Where a value goes; - is JSON lines on stdout. Any -o replaces the file's outputs.",
    ),
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Replace one of the params.")
]
ProviderName = Annotated[
    str | None,
    typer.Option(
        "--provider", metavar="NAME[:DEVICE]", help="auto, cpu, cuda, tensorrt or directml."
    ),
]
Plugins = Annotated[
    list[str] | None,
    typer.Option("--plugin", metavar="FILE.py", help="Include the ops of this file or module."),
]


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"vxpipe {vxpipe.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Run vision pipelines: graphs of nodes, with ONNX models among them, over video and images."""


@app.command()
def run(
    file: File,
    inputs: Inputs = None,
    outputs: Outputs = None,
    settings: Settings = None,
    provider: ProviderName = None,
    workers: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=MAX_WORKERS,
            metavar="N",
            help="Frames computed at once. Default: one a core.",
        ),
    ] = None,
    max_frames: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Stop after this many, over all sources.")
    ] = None,
) -> None:
    """Run a pipeline."""
    with exiting_on_error(ExitStatus.BAD_USE):
        graph, job = read_job(file, inputs, outputs, settings, max_frames, sources_required=True)
        pipeline = Pipeline(graph, provider, workers)
    with exiting_on_error(ExitStatus.FAILED), pipeline:
        status = run_job(pipeline, job)
    raise typer.Exit(status)


@app.command()
def check(
    file: File,
    inputs: Inputs = None,
    outputs: Outputs = None,
    settings: Settings = None,
    provider: ProviderName = None,
) -> None:
    """Verify a pipeline without running it, and print each value's type."""
    with exiting_on_error(ExitStatus.BAD_USE):
        graph, job = read_job(file, inputs, outputs, settings, None, sources_required=False)
        with Pipeline(graph, provider) as pipeline:
            pipeline._plan(job.program.outputs, workers=1)  # every model must load on its provider
    program = job.program
    print(terminal.columns([(name, str(program.types[s])) for name, s in program.values.items()]))
    terminal.say(f"{file} is ok")


@app.command()
def init(
    model: Annotated[
        str,
        typer.Argument(metavar="MODEL", help="A path, hf://... or zoo:NAME.", show_default=False),
    ],
    source: Annotated[
        str | None,
        typer.Option("-i", "--input", metavar="SOURCE", help="Default: a short sample clip."),
    ] = None,
    op: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: what the model's outputs suggest.")
    ] = None,
    family: Annotated[
        str | None, typer.Option(metavar="NAME", help="For a detector that could be of several.")
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Print a pipeline for a model."""
    from vxpipe.cli.starter import starter_pipeline  # imports the ops

    with exiting_on_error(ExitStatus.BAD_USE):
        print(starter_pipeline(model, source, op, family, _import_plugins(plugins)))


@app.command()
def ops(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", show_default=False)] = None,
    plugins: Plugins = None,
) -> None:
    """List the ops, or describe one."""
    with exiting_on_error(ExitStatus.BAD_USE):
        _import_plugins(plugins)
        print(reference.describe(registry.get(name)) if name else reference.overview())


@app.command()
def schema(plugins: Plugins = None) -> None:
    """Print the JSON Schema of pipeline files, for editors."""
    with exiting_on_error(ExitStatus.BAD_USE):
        _import_plugins(plugins)
        print(json.dumps(pipeline_schema(), indent=2))


@app.command()
def doctor() -> None:
    """Check providers, installed wheels and codecs, and say how to fix what is wrong."""
    findings = list(diagnosis.examine())
    print(diagnosis.render(findings))
    raise typer.Exit(ExitStatus.FAILED if any(f.state == "broken" for f in findings) else 0)


def _import_plugins(plugins: list[str] | None) -> list[str]:
    return [import_plugin(plugin, Path.cwd()) for plugin in plugins or ()]


def main() -> None:
    terminal.set_up()
    try:
        app(prog_name="vxpipe")
    finally:
        gc.freeze()  # or Python spends a tenth of a second collecting modules on its way out
