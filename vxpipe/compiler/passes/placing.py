"""Decides what runs on a device, and which file each model is loaded from."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from vxpipe.compiler.passes.editing import (
    Scope,
    is_plain,
    is_primitive,
    make_groups,
    readers,
    scopes,
)
from vxpipe.compiler.passes.grouping import connected_groups, may_be_held
from vxpipe.errors import Error, ModelError
from vxpipe.graph import marks
from vxpipe.graph.call import Group
from vxpipe.graph.graph import Graph, Node
from vxpipe.graph.value import node_name
from vxpipe.inference.model import Model
from vxpipe.inference.provider import Provider, parse_provider
from vxpipe.inference.providers import resolve_provider

if TYPE_CHECKING:
    from vxpipe.ops.emitters.recipe import Recipe

_log = logging.getLogger(__name__)


def place(graph: Graph) -> None:
    """On a GPU, a model and the nodes around it that ONNX can express become one `merged` node.

    A node before the model goes with it only if nothing on the host reads that node, and a node
    after it only if it reads nothing from the host.
    """
    default, rewrites = graph._runtime.get("provider"), graph._runtime.get("rewrites") or ()
    for scope in scopes(graph):
        models = [
            node
            for node in scope.graph.nodes.values()
            if is_primitive(node) and node.definition and node.definition.runs_model
        ]
        providers = {node.name: _provider(node.provider or default) for node in models}
        for node in models:
            _mark_own_file(scope, node, providers[node.name], rewrites)
        on_gpus = {name: one for name, one in providers.items() if one.name != "cpu"}
        if on_gpus and graph._runtime.get("optimize", True) and not scope.is_repeated:
            _merge(scope, on_gpus, rewrites)


def _provider(written: Any) -> Provider:
    wanted = parse_provider(written or "auto")
    return resolve_provider(wanted, says_so=False) if wanted.name == "auto" else wanted


def _mark_own_file(scope: Scope, node: Node, provider: Provider, rewrites: Sequence[str]) -> None:
    node.attrs.pop(marks.LOWERED, None)
    if provider.name == "cpu" and not (rewrites or provider.fp16):
        return
    try:
        path = _file(
            scope, [node], scope.step(node).bound.params["model"].model, provider, rewrites
        )
    except ModelError as error:
        if rewrites or provider.fp16:
            raise
        _log.warning("node '%s' keeps its model as it is: %s", scope.names([node]), error.message)
    else:
        node.attrs |= {marks.LOWERED: {"file": path}} if path else {}


def _file(
    scope: Scope,
    nodes: Sequence[Node],
    source: Recipe | Model,
    provider: Provider,
    rewrites: Sequence[str],
) -> Any:
    from vxpipe.compiler.lowering.files import lowered_file

    made = lowered_file(source, provider, rewrites)
    if made.rewritten and isinstance(source, Model):
        counts = ", ".join(f"{count} {name}" for name, count in made.rewritten.items())
        scope.note(f"in {source.name} of {scope.names(nodes)}, rewrote {counts}")
    return made.path


def _merge(scope: Scope, anchors: Mapping[str, Provider], rewrites: Sequence[str]) -> None:
    ordered = scope.ordered()
    placed = _choose(scope, ordered, anchors)
    groups = [
        members
        for members in connected_groups(ordered, placed)
        if len(members) > 1 and any(node.name in anchors for node in members)
    ]
    # Lowered from a trial of the grouped graph, so that the runtime counts its steps alike.
    trial = scope.facts.graph._copy()
    twin = next(one for one in scopes(trial) if one.prefix == scope.prefix)
    twins = [[twin.graph.nodes[node.name] for node in members] for members in groups]
    names = [node.name for node in make_groups(twin, "merged", twins)]
    twin = next(one for one in scopes(trial) if one.prefix == scope.prefix)
    lowered = {}
    for name, members in zip(names, groups, strict=True):
        try:
            lowered[name] = _lower(twin, twin.graph.nodes[name], placed[name], rewrites)
            scope.note(f"one model on {placed[name]} computes {scope.names(members)}")
        except Error as error:
            scope.note(f"{scope.names(members)} are not merged: {error.message}")
            _log.warning("node '%s' runs unmerged: %s", scope.prefix + name, error.message)
    for node in make_groups(scope, "merged", [one for one in groups if one[-1].name in lowered]):
        node.attrs[marks.LOWERED] = lowered[node.name]


def _choose(
    scope: Scope, ordered: Sequence[Node], anchors: Mapping[str, Provider]
) -> dict[str, Provider]:
    """The provider of each node that can and should go to a device."""
    from vxpipe.compiler.lowering.device import DeviceLowering
    from vxpipe.ops.emitters.adapters import emitter_of

    held = may_be_held(ordered, scope.graph.inputs)
    trial = DeviceLowering(scope.facts.program.types)
    able, refusals = set(), {}
    placed: dict[str, Provider] = {}
    for node in ordered:
        if not is_plain(node) or node.name in held:
            continue
        if not node.inputs and not scope.constant(node.name):
            continue
        step = scope.step(node)
        varying = (used for used in node.inputs.values() if not scope.constant(used))
        sources = {placed.get(node_name(used)) for used in varying}
        provider = anchors.get(node.name) or (sources.pop() if len(sources) == 1 else None)
        try:
            trial.add(step)
        except Error as error:
            if provider and emitter_of(step.bound):
                scope.note(f"{scope.names([node])} is not merged, as {error.message}")
            else:
                refusals[node.name] = error.message
            continue
        if provider:
            placed[node.name] = provider
        elif node.inputs:
            able.add(node.name)
    read_by = readers(scope.graph)
    for node in reversed(ordered):
        wanted = {placed.get(reader.name if reader else "") for reader in read_by[node.name]}
        if len(wanted) == 1 and (provider := wanted.pop()):
            if node.name in able:
                placed[node.name] = provider
            elif node.name in refusals:
                scope.note(f"{scope.names([node])} stays on the host, as {refusals[node.name]}")
    return placed


def _lower(scope: Scope, node: Node, provider: Provider, rewrites: Sequence[str]) -> dict[str, Any]:
    from vxpipe.compiler.lowering.device import DeviceLowering
    from vxpipe.runtime import merged

    group = scope.step(node)
    assert isinstance(group, Group)
    lowering = DeviceLowering(scope.facts.program.types, group.inputs)
    for part in group.parts:
        lowering.add(part)
    recipe = lowering.finished(group.outputs)
    return {
        "file": _file(scope, [node], recipe, provider, rewrites),
        "inputs": list(recipe.inputs),
        "outputs": list(recipe.outputs),
        "batches": lowering.takes_batches,
        "version": merged.VERSION,
    }
