"""Inlining the model's own functions, where they hold an operator to rewrite.

A function's body does not know its types, its attributes or which of its inputs are absent: each
call has its own. Once inlined, a rewrite sees plain nodes. ONNX Runtime would inline them anyway.
"""

from __future__ import annotations

from collections.abc import Collection

import onnx_ir as ir
from onnx_ir.passes.common import InlinePass

from vxpipe.compiler.rewrites.catalogue import operator_name
from vxpipe.compiler.rewrites.namespace import Names, values_in
from vxpipe.errors import ModelError


def inline_holders(model: ir.Model, operators: Collection[str], spare: Collection[str]) -> bool:
    """Inline and remove the functions that hold one of `operators`. Says if there were any."""
    holders = {key for key in _holders(model, operators) if operator_name(*key[:2]) not in spare}
    if not holders:
        return False
    names = Names(model)
    for key in sorted(holders):
        function = model.functions[key]
        # ONNX lets the two versions differ only where the operators are the same in both.
        for domain in function.opset_imports.keys() & model.opset_imports.keys():
            function.opset_imports[domain] = model.opset_imports[domain]
        # The inliner does not avoid the names in subgraphs that it has yet to visit.
        for value in list(values_in(function.graph)):
            if value.name:
                value.name = names.fresh(f"{function.name}/{value.name}")
    try:
        InlinePass(lambda function: function.identifier() in holders)(model)
    except Exception as error:
        cause = error.__cause__ or error
        raise ModelError(f"the model's functions cannot be rewritten: {cause}") from error
    for key in holders:  # those that nothing calls are still there
        model.functions.pop(key, None)
    return True


def _holders(model: ir.Model, operators: Collection[str]) -> set[ir.OperatorIdentifier]:
    """The functions that use one of `operators`, themselves or through other functions."""
    holders: set[ir.OperatorIdentifier] = set()
    while more := {
        key
        for key, function in model.functions.items()
        if key not in holders
        for node in function.all_nodes()
        if operator_name(node.domain, node.op_type) in operators or node.op_identifier() in holders
    }:
        holders |= more
    return holders
