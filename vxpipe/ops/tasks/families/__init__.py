"""The detector families, and which of them a model belongs to."""

from __future__ import annotations

from vxpipe.errors import Mismatch, show, suggest
from vxpipe.inference.model import Model
from vxpipe.ops.tasks.families.family import Family
from vxpipe.ops.tasks.families.yolox import Yolox

FAMILIES: dict[str, Family] = {family.name: family for family in (Yolox(),)}


def find_family(model: Model, name: str | None) -> Family:
    """The family that the node names, or else the metadata, or else the only one that fits."""
    outputs = ", ".join(f"'{port.name}' {port}" for port in model.outputs)
    if name is not None:
        if name not in FAMILIES:
            fix = suggest(name, FAMILIES, "families")
            raise Mismatch("a detector family", show(name), fix, about="family")
        if not FAMILIES[name].fits(model):
            raise Mismatch(f"for {name}, {FAMILIES[name].outputs}", outputs, about="model")
        return FAMILIES[name]

    named = [family for family in FAMILIES.values() if family.is_named_by(model)]
    # Ultralytics writes a task. Its outputs can pass for another family's, and decode to nonsense.
    candidates = named or ([] if "task" in model.metadata else list(FAMILIES.values()))
    fitting = [family for family in candidates if family.fits(model)]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        names = " or ".join(family.name for family in fitting)
        raise Mismatch("one reading of the outputs", names, "choose with `family:`", about="model")
    raise Mismatch(
        f"a detector of a known family ({', '.join(FAMILIES)})",
        f"{model.name} with {outputs}",
        "run it with infer, and decode its outputs in an op of your own",
        about="model",
    )
