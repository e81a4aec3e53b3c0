"""Programs of any size, each with `main(n: int)`, for the tests and tools/measure_limits.py."""

_MAIN = "function main(n: int) = "


def _chain(size, body, first="x + 1", header="(x: int): int"):
    """In `body`, `@` is the function before and `$` its number."""
    bodies = [body.replace("@", f"f{i}").replace("$", str(i)) for i in range(size)]
    return "".join(f"function f{i}{header} = {x}\n" for i, x in enumerate([first, *bodies]))


def literal(size):
    return f"{_MAIN}let v = {[i * i % 1009 for i in range(size)]} in v[n]"


def functions(size):
    return _chain(size, "@(x) * 3 + $") + f"{_MAIN}sum({{f{size}(i) : i in &n}})"


def sequence_functions(size):
    chain = _chain(size, "{y * 3 + $ : y in @(s)}", "s", "(s: {int}): {int}")
    return f"{chain}{_MAIN}sum(f{size}(&n))"


def lets(size):
    steps = "".join(f"let x = x * 3 + {i} in " for i in range(size))
    return f"{_MAIN}sum({{{steps}x : x in &n}})"


def calls_twice(size):
    body = "if x % 2 == 0 then @(x / 2) else @(3 * x + 1)"
    return _chain(size, body) + f"{_MAIN}sum({{f{size}(i) : i in &n}})"


def columns(size):
    fields = ", ".join(f"c{i}: i * {i}" for i in range(size))
    return f"{_MAIN}{{({fields}) : i in &n}}"


def nesting(size):
    return f"{_MAIN}{'abs(' * size}n{')' * size}"


def doubled_types(size):
    return f"{_MAIN}let a = n in {'let a = (a, a) in ' * size}n"


def doubled_lambdas(size):
    body = r"@(\y -> g(y) + 1, x) + @(\y -> g(y) * 2, x)"
    return _chain(size, body, "g(x)", "(g, x)") + rf"{_MAIN}f{size}(\y -> y, n)"


def inferred_calls(size):
    return _chain(size, "@(x)", header="(x)") + f"{_MAIN}f{size}(n)"


def doubled_sequence_calls(size, steps=1):
    first = f"{{{'let x = x * x + 1 in ' * steps}x : x in s}}"
    return _chain(size, "@(@(s))", first, "(s: {int}): {int}") + f"{_MAIN}sum(f{size}(&n))"


def doubled_scans(size):
    chain = _chain(size, "@(@(s))", "scanExPlus(s)", "(s: {int}): {int}")
    return f"{chain}{_MAIN}sum(f{size}(&n))"


# Each with a size that must compile in seconds.
BELOW_THE_LIMITS = {
    literal: 100_000,
    functions: 1_000,
    sequence_functions: 1_000,
    lets: 2_000,
    calls_twice: 30,
}
# For each limit, a program far past it and what its error says.
PAST_THE_LIMITS = {
    "source size": (lambda: f"{_MAIN}[{'0, ' * 3_000_000}0][n]", "at most 8 MiB"),
    "syntax errors": (lambda: "function f() = 1 +\n" * 100_000, "and many more errors"),
    "nesting": (lambda: nesting(5_000), "nested more than 500 deep"),
    "type size": (lambda: doubled_types(60), "this type is too large"),
    "inference": (lambda: inferred_calls(2_500), "more than 2,000 calls"),
    "specialisations": (lambda: doubled_lambdas(30), "more than 20,000 specialised functions"),
    "inlined calls": (lambda: doubled_sequence_calls(30), "inlines over 20000 calls"),
    "operations": (lambda: doubled_sequence_calls(30, 50), "over 250,000 operations"),
    "kernels": (lambda: doubled_scans(11), "over 2,000 kernels"),
}
