"""The prelude's functions by index, by key, for sorting and for text, in grammar.py's notation."""

# An element's type, and an operator that commutes with its neutral element.
_COMMUTING = [
    (3, "N", "(+), ?N(0)"),
    (1, "I", "bxor, ?I(0)"),
    (1, "bool", "(||), F"),
    (1, "I", "\\(a, b) -> a + b - a * b, ?I(0)"),
    (4, "(N, I)", "\\(a, b) -> (a.0 + b.0, bor(a.1, b.1)), (?N(0), ?I(0))"),
]


def _keyed(key, element):
    return f"{{({key}, `{element} each @x: B`) : @x in `{{B}}`}}"


def _used(weight, type_, text):
    """Also bound to a name, for a type that is seldom asked for."""
    return [(weight, type_, text), (weight / 16, "A", f"let @r = {text} in `A with @r: {type_}`")]


_INDEX = "`int each @x: B` % 7 - 1"  # Some are out of range.

_BY_INDEX = [
    *(
        rule
        for weight, element, operator in _COMMUTING
        for rule in _used(
            2 * weight,
            f"[{element}]",
            f"reduce_by_index({operator}, `int` % 6, {_keyed(_INDEX, element)})",
        )
    ),
    (3, "[N]", "reduce_by_index((+), ?N(0), `int` * 41 % 300, `{(int, N)}`)"),
    *_used(5, "[E]", f"scatter(`[E]`, {_keyed(_INDEX, 'E')})"),
    *_used(10, "[[E]]", f"group_by_index(`int` % 6, {_keyed(_INDEX, 'E')})"),
    *_used(5, "[int]", "histogram(-1.0, 4.0, `int` % 7 + 1, `{R}`)"),
    (3, "[int]", "let @k = `int` % 5 in histogram(-1, @k, `int` % 4 + 1, `{int}`)"),
]

_BY_KEY = [
    rule
    for weight, element, operator in _COMMUTING
    for key in ("X", "[char]")
    for rule in _used(
        weight * (1.5 if key == "X" else 0.5),
        f"[({key}, {element})]",
        f"reduce_by_key({operator}, {_keyed(f'`{key} each @x: B`', element)})",
    )
]

_SORTS = [
    *_used(4, "[Y]", "sort(`[Y]`)"),
    *_used(4, "[[char]]", "sort([tab(@w) : @w in words(`{char}`)])"),
    (3, "[E]", "sort_by(\\@x -> `Y each @x: E`, `[E]`)"),
    (3, "[E]", "top_by(`int` % 5, \\@x -> `Y each @x: E`, `{E}`)"),
    (1, "[E]", "top_by(2, \\@x -> `Y each @x: E`, `{E}`)"),
    (0.5, "[E]", "top_by(5, \\@x -> `Y each @x: E`, `{E}`)"),
    (0.6, "int", "searchsorted(sort(`[Y]`), `Y`)"),
    (0.6, "int", "searchsorted([@i / 2 : @i in &(`int` % 9)], `int`)"),
]

_NUMERAL = '{"01 -.e79"[`int each @x: B` % 8] : @x in take(4, `{B}`)}'

# Adding zero drops the sign of a zero, which depends on the order of a sum.
_NUMERALS = [
    *_used(8, "{char}", "show(`Z`)"),
    (4, "{char}", "show(`R` + 0.0)"),
    *_used(4, "{char}", "fixed(`int` % 4, `N` + 0)"),
    (0.6, "int", "parse_int(show(`int`))"),
    (1, "float", "parse_float(fixed(`int` % 3, `R` + 0.0))"),
    (0.6, "int", f"let @s = {_NUMERAL} in if is_int(@s) then parse_int(@s) else `int`"),
    (1, "float", f"let @v = tab({_NUMERAL}) in if is_float(@v) then parse_float(@v) else `float`"),
    *((0.3, "bool", f"{name}(`{{char}}`)") for name in ("is_int", "is_float")),
]

LIBRARY = _BY_INDEX + _BY_KEY + _SORTS + _NUMERALS

PARTIAL_LIBRARY = [
    (2, "int", f"parse_int({_NUMERAL})"),
    (3, "float", f"parse_float({_NUMERAL})"),
    (3, "[int]", "histogram(0, `int` % 5 - 1, `int` % 4, `{int}`)"),
    (3, "{[E]}", "batches(`int` % 3, `{E}`)"),
]
