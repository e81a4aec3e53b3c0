"""Makes `a * b + c` one operation, which rounds once.

Before:  add(mul(a, b), c)
After:   fma(a, b, c)

Only the text decides, so an expression has the same bits wherever it is evaluated. A difference is
left alone, so that `a * b - b * a` is 0; so is the prelude, some of which must agree with NumPy.
"""

from __future__ import annotations

from dataclasses import replace

from snesl.core import ir as core
from snesl_runtime.types import Scalar


def contracted(expr: core.Primitive) -> core.Primitive:
    is_float_sum = expr.name == "add" and expr.type in (Scalar.F32, Scalar.F64)
    if is_float_sum and not expr.span.source.is_prelude:
        for other, product in (expr.args, expr.args[::-1]):
            if isinstance(product, core.Primitive) and product.name == "mul":
                return replace(expr, name="fma", args=(*product.args, other))
    return expr
