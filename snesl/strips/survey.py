"""What can be told of a kernel's indices and loops before it is lowered."""

from __future__ import annotations

from collections import Counter, defaultdict

from snesl.fuse import ir

_INDEX_ARITHMETIC = {
    *("add", "sub", "mul", "neg", "min", "max", "select", "if_regular"),
    *("div", "quot", "mod", "rem", "shl", "shr", "to_i32", "to_u32", "to_i64"),
}


class Survey:
    def __init__(self, kernel: ir.Kernel) -> None:
        self.functions = {code.name: code for code in kernel.functions}
        blocks = (kernel.element, *(code.body for code in kernel.functions))
        self._statements = [x for block in blocks for x in ir.statements(block)]
        self._definitions: dict[ir.Operand, ir.Statement] = {
            x: statement for statement in self._statements for x in ir.defined_by(statement)
        }
        self._uses = Counter(x for statement in self._statements for x in ir.used_by(statement))
        self._uses_inside = Counter(
            x
            for loop in self._statements
            if isinstance(loop, ir.Loop)
            for statement in ir.statements(loop.body)
            for x in ir.used_by(statement)
            if x in ir.defined_by(loop)
        )
        self.indices = self._on_the_way_to_indices()

    @property
    def guarded_loads(self) -> int:
        return sum(isinstance(x, ir.Assign) and _is_guarded_load(x) for x in self._statements)

    @property
    def keeps_loops_scalar(self) -> bool:
        """Whether it has anything that the C++ compiler would not vectorise."""
        kinds = (ir.Require, ir.Loop, ir.While)
        return bool(self.guarded_loads) or any(isinstance(x, kinds) for x in self._statements)

    def _on_the_way_to_indices(self) -> set[ir.Operand]:
        sources: dict[ir.Operand, list[ir.Operand]] = defaultdict(list)
        pending = []
        for statement in self._statements:
            match statement:
                case ir.Assign(expression=ir.Read(index=index)):
                    pending.append(index)
                case ir.Assign(expression=ir.Compute(name, args)) if name in _INDEX_ARITHMETIC:
                    sources[statement.target] += (x for x in args if x.type.is_integer)
                case ir.Require():
                    sources[statement.target].append(statement.value)
                case ir.Invoke():
                    code = self.functions[statement.function]
                    outer, inner = (
                        (*code.parameters, *statement.targets),
                        (*statement.args, *code.results),
                    )
                    for target, source in zip(outer, inner, strict=False):
                        sources[target].append(source)
        found: set[ir.Operand] = set()
        while pending:
            if (each := pending.pop()) not in found:
                found.add(each)
                pending += sources[each]
        return found

    def _computation(self, value: ir.Operand, *primitives: str) -> ir.Compute | None:
        match self._definitions.get(value):
            case ir.Assign(expression=ir.Compute() as compute) if compute.primitive in primitives:
                return compute
        return None

    def is_checked(self, load: ir.Assign, index: ir.Operand) -> bool:
        """Whether it is a vector's start plus what has been checked against its length."""
        total = self._computation(index, "add")
        terms = map(self._definitions.get, total.args if total else [index])
        checks = (x for x in terms if isinstance(x, ir.Require) and self._computation(x.ok, "lt"))
        return any(ir.vouches_for(x, load) for x in checks)

    def operator(self, carried: ir.Carried) -> str | None:
        """The primitive with which the loop only folds into it, so that it can be regrouped."""
        step = self._computation(carried.next, "add", "fma", "min", "max")
        if not step or self._uses[carried.next] > 1 or self._uses_inside[carried.variable] > 1:
            return None
        if step.primitive == "fma":
            return "add" if step.args[-1] == carried.variable else None
        return step.primitive if carried.variable in step.args else None


def _is_guarded_load(statement: ir.Assign) -> bool:
    read = statement.expression
    return isinstance(read, ir.Read) and statement.guard is not None and not read.offset
