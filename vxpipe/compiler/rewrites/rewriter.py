"""Applying rewrites to a model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import onnx
import onnx_ir as ir
from onnx_ir.passes.common import ShapeInferencePass

from vxpipe.compiler.rewrites.catalogue import Replacement, Rewrite, operator_name, rewrites_of
from vxpipe.compiler.rewrites.functions import inline_holders
from vxpipe.compiler.rewrites.namespace import Names
from vxpipe.compiler.rewrites.node_builder import Builder
from vxpipe.compiler.rewrites.schemas import find_schema, infer_first_input
from vxpipe.errors import Error, Mismatch, ModelError, show

_MAX_DEPTH = 16
"""How often a replacement may be replaced in its turn."""


def apply_rewrites(model: ir.Model, names: Collection[str]) -> Counter[str]:
    """Replace the named operators, in place, and count the nodes that were replaced.

    A node stays if no rewrite covers the model's opset, or if its rewrite declines. Functions that
    hold a named operator are inlined, so their nodes count once for each call. After an error the
    model may be partly rewritten.
    """
    rewrites = {name: rewrites_of(name) for name in names}
    # A function with a rewrite of its own is opened only after that has had its turn.
    inline_holders(model, rewrites, spare=rewrites)
    replaced = _Rewriter(model, rewrites).run()
    if inline_holders(model, rewrites, spare=()):
        replaced += _Rewriter(model, rewrites).run()
    return replaced


class _Rewriter:
    def __init__(self, model: ir.Model, rewrites: dict[str, tuple[Rewrite, ...]]) -> None:
        self._model = model
        self._rewrites = rewrites
        self._names = Names(model)
        self._replaced: Counter[str] = Counter()
        imports = model.opset_imports
        standard = imports.get("") or imports.get("ai.onnx") or _opset_for(model.ir_version)
        self._opsets = {**imports, "": standard}

    def run(self) -> Counter[str]:
        if any(map(self._rewrite_for, self._model.graph.all_nodes())):
            _infer_types(self._model)
            self._visit(self._model.graph, ())
        return self._replaced

    def _rewrite_for(self, node: ir.Node) -> Rewrite | None:
        known = self._rewrites.get(operator_name(node.domain, node.op_type), ())
        return next((one for one in known if one.covers(self._opsets.get(node.domain, 1))), None)

    def _visit(self, nodes: Iterable[ir.Node], ancestry: tuple[str, ...]) -> None:
        """`ancestry` names the rewrites that these nodes came from."""
        for node in list(nodes):
            rewrite = self._rewrite_for(node)
            if rewrite and (made := self._replace(node, rewrite)):
                chain = (*ancestry, rewrite.name)
                if len(chain) > _MAX_DEPTH:
                    raise ModelError(
                        f"the rewrites never end: {' -> '.join(chain[:5])} -> ...",
                        "have a rewrite return None for the nodes that it has made itself",
                    )
                self._replaced[rewrite.name] += 1
                self._visit(made, chain)
                continue
            for attribute in node.attributes.values():
                if attribute.type == ir.AttributeType.GRAPH:
                    self._visit(attribute.as_graph(), ancestry)
                elif attribute.type == ir.AttributeType.GRAPHS:
                    for graph in attribute.as_graphs():
                        self._visit(graph, ancestry)

    def _replace(self, node: ir.Node, rewrite: Rewrite) -> list[ir.Node]:
        """The nodes that took the place of `node`. There are none if the rewrite declines."""
        if schema := find_schema(node.domain, node.op_type, self._opsets.get(node.domain, 1)):
            infer_first_input(schema, node)
        made: list[ir.Node] = []
        build = Builder(node, self._opsets, self._names, made)
        try:
            successors = _successors(node, rewrite.function(build, node), build, made)
        except Exception as error:
            _drop_unused(made, ())
            raise _failure(rewrite, node, error) from error
        made = _drop_unused(made, successors.values())
        if made:
            assert node.graph is not None
            ir.convenience.replace_nodes_and_values(
                node.graph, node, [node], made, list(successors), list(successors.values())
            )
        imports = self._model.opset_imports
        for domain in sorted({new.domain for new in made} - imports.keys()):
            if domain or "ai.onnx" not in imports:
                imports[domain] = self._opsets.get(domain, 1)
        return made


def _successors(
    node: ir.Node, returned: Replacement, build: Builder, made: list[ir.Node]
) -> dict[ir.Value, ir.Value]:
    """Check what a rewrite returned, and give each of the node's outputs a new value of its own."""
    if returned is None:
        return {}
    values = returned if isinstance(returned, Sequence) else [returned]
    if len(values) != len(node.outputs):
        raise Mismatch(f"a value for each output, {len(node.outputs)} in all", len(values))
    successors: dict[ir.Value, ir.Value] = {}
    for old, new in zip(node.outputs, values, strict=True):
        if not old.name or (new is None and not old.uses() and not old.is_graph_output()):
            continue
        if not isinstance(new, ir.Value):
            raise Mismatch("a value from the builder", show(new), about=f"output '{old.name}'")
        if None not in (old.dtype, new.dtype) and old.dtype != new.dtype:
            raise Mismatch(str(old.dtype), new.dtype, about=f"output '{old.name}'")
        # It is about to take the old value's name, so it must not be known by another.
        is_shared = new.producer() not in made or new in successors.values()
        successors[old] = build.Identity(new) if is_shared else new
    if any(value in node.outputs for new_node in made for value in new_node.inputs):
        raise Error("the replacement uses an output of the node that it replaces")
    return successors


def _drop_unused(made: list[ir.Node], results: Collection[ir.Value]) -> list[ir.Node]:
    """Return the nodes that `results` need. The others stop counting as users of their inputs."""
    needed = []
    for node in reversed(made):
        if any(value.uses() or value in results for value in node.outputs):
            needed.append(node)
        else:
            for index in range(len(node.inputs)):
                node.replace_input_with(index, None)
    return needed[::-1]


def _failure(rewrite: Rewrite, node: ir.Node, error: Exception) -> ModelError:
    where = f"node '{node.name}'" if node.name else f"the node that makes '{node.outputs[0].name}'"
    reason = error.message if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    return ModelError(
        f"the rewrite of '{rewrite.name}' ({rewrite.origin}) failed on {where}: {reason}",
        error.fix if isinstance(error, Error) else "",
    )


def _infer_types(model: ir.Model) -> None:
    """Exports rarely give the types between nodes. What the outputs declare stays as it is."""
    declared = [value.shape for value in model.graph.outputs]
    ShapeInferencePass(check_type=False, strict_mode=False, data_prop=False)(model)
    for value, shape in zip(model.graph.outputs, declared, strict=True):
        value.shape = shape


def _opset_for(ir_version: int) -> int:
    """A standard opset that suits a model which has only operators of other domains."""
    return max(row[2] for row in onnx.helper.VERSION_TABLE if row[1] <= max(ir_version, 3))
