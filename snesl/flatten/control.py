"""The flattening rules for `let`, `if` and tuples. Each takes the rule for the parts that give its
value, since a value that leaves a procedure is stored in those parts."""

from __future__ import annotations

from snesl.core import ir as core
from snesl.flatten import sequences
from snesl.flatten.scope import Context, Flatten, Scope
from snesl.stream_code.ir import Constant, Descriptor
from snesl.stream_code.values import Value, scalar
from snesl_runtime.types import Record, Tuple, members


def control(
    context: Context, expr: core.Let | core.If | core.Construct, scope: Scope, tail: Flatten
) -> Value:
    match expr:
        case core.Let():
            scope = scope.extended()
            for binding in expr.bindings:
                scope.variables[binding.name] = context.flatten(binding.value, scope)
            return tail(expr.body, scope)
        case core.Construct():
            assert isinstance(expr.type, Tuple | Record)
            return dict(zip(members(expr.type), [tail(x, scope) for x in expr.parts], strict=True))
    flag = scalar(context.flatten(expr.condition, scope))
    if isinstance(flag, Constant):
        return tail(expr.then if flag.value else expr.otherwise, scope)
    taken, skipped = context.b.branches(scope.rate, flag)
    then = tail(expr.then, scope.inside(Descriptor.of(taken)))
    otherwise = tail(expr.otherwise, scope.inside(Descriptor.of(skipped)))
    return sequences.join(context.b, taken, then, otherwise)
