"""`vxpipe tune`: the table of trials, and the config that comes of them."""

from __future__ import annotations

import logging
import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from vxpipe.cli.terminal import say
from vxpipe.errors import shorten
from vxpipe.inference.cache import writing
from vxpipe.tuning.search import Search, Trial
from vxpipe.tuning.trials import Bench, Settings


def tune_file(
    file: Path, params: Mapping[str, Any], clip: Any, frames: int, least: float, output: Path
) -> None:
    with TemporaryDirectory() as scratch:
        bench = Bench(file, params, clip, frames, Path(scratch))
        logging.getLogger("vxpipe").setLevel(logging.WARNING)  # or each trial names its provider
        search = Search(bench, least)
        print(f"{'':32}{'fps':>8}  agreement")
        for trial in search.trials():
            print(_row(trial), flush=True)
        best = search.best
        settings = _with_models_beside(best.settings, output)
    agreed = "" if best.agreement is None else f", at {best.agreement:.1%} agreement"
    figures = f"{best.fps:.1f} fps, where the untouched file gave {search.first.fps:.1f}{agreed}"
    with writing(output) as draft:
        text = bench.config(settings, output.parent)
        draft.write_text(f"# From `vxpipe tune`, for one machine: {figures}.\n{text}", "utf-8")
    gain = figures if best.settings != Settings() else "nothing was faster, so it changes nothing"
    say(f"wrote {shorten(output)}: {gain}")


def _row(trial: Trial) -> str:
    if not trial.fps:
        return f"{trial.label:32}{'':8}  not possible: {trial.remark}"
    agreed = "" if trial.agreement is None else f"{trial.agreement:.1%}"
    return f"{trial.label:32}{trial.fps:8.1f}  {agreed:>9}  {trial.remark}".rstrip()


def _with_models_beside(settings: Settings, output: Path) -> Settings:
    """Each in a folder of its own, as its config files go with it."""
    for name, keys in settings.nodes.items():
        if isinstance(made := keys.get("model"), Path):
            folder = output.with_name(f"{output.stem}-models") / name
            for file in made.parent.iterdir():
                with writing(folder / file.name) as draft:
                    shutil.copyfile(file, draft)
            settings = settings.with_node(name, model=folder / made.name)
    return settings
