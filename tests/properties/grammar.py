"""The constructs that drawn programs are made of: for each, a weight, its type and its text.

In the text, `@x` is a fresh name, `?A` is the type that A stands for, and backquotes hold a hole:

    `A`                 any expression of that type (see patterns.py)
    `A with @x: B`      one that may also use x; several names are separated by `;`
    `A each @x: B`      the same in a comprehension, which sees no outer sequence
    `A only @x: B`      the same in a function, which sees nothing else
    `!A ...`            a hole whose whole value is needed, if the construct's is
    `~P ...`            one for scalar code, which makes no sequence or vector
    `~~P ...`           the same in a fold's operator, where nothing may fail

Lines before the last are top-level definitions. A construct in `TOTAL` cannot fail, and its fold
operators are associative, whatever fills its holes. One in `PARTIAL` can fail, and then no part of
its value exists.
"""

from tests.properties.grammar_prelude import LIBRARY, PARTIAL_LIBRARY
from tests.properties.grammar_repetition import REPETITION

_ANY_TYPE = [
    (9, "A", "let @x = `B` in `!A with @x: B`"),
    (9, "A", "let @s = `{B}` in `!A with @s: {B}`"),
    (5, "A", "let @v = tab(`{E}`) in `!A with @v: [E]`"),
    (1, "A", "let (@x, @y) = `(B, C)` in `!A with @x: B; @y: C`"),
    (14, "A", "if `bool` then `!A` else `!A`"),
    (5, "A", "let @n = sum(`{int}`) in `!A with @n: int`"),
    (1, "A", "`(A, B)`.0"),
    (1, "A", "`record(a=B, b=A)`.b"),
    (2, "A", "function @f(@x: ?B, @y: ?C): ?A = `!A only @x: B; @y: C`\n@f(`B`, `C`)"),
    (1, "A", "function @f(@g, @y) = @g(@y)\n@f(\\@x -> `!A with @x: B`, `B`)"),
    (2, "A", "the(take(1, `{A}` ++ {`A`}))"),
    (1, "A", "let @c = `bool` in the({`!A` | @c} ++ {`!A` | not(@c)})"),
    (2, "A", "let @s = `{A}` in if count(@s) == 1 then the(@s) else `!A`"),
    (2, "A", "let @s = `{B}` in if empty(@s) then `!A` else `!A with @s: {B}`"),
    (6, "E", "let @v = `[E]` in if #@v > 0 then @v[`int` % #@v] else `!E`"),
    (2, "E", "let @v = `[E]`; @i = `I` in if @i >= 0 && u64(@i) < u64(#@v) then @v ! @i else `E`"),
    (0.8, "E", "const @constant: ?E = `!E only`\n@constant"),
    (0.5, "N", "const @constant = 3\n`!N` * @constant + ?N(i8(1) + @constant)"),
    (0.6, "A", "type @Alias = ?B\nlet @x: @Alias = `B` in `!A with @x: B`"),
    (40, "(A, B)", "(`!A`, `!B`)"),
    (40, "record(a=A, b=B)", "(b: `!B`, a: `!A`)"),
]

# Large enough that a function which calls it four times is not inlined.
_PADDING = """function @p(x: int): int = x + 0 + 0 + 0 + 0 + 0 + 0 + 0 + 0 + 0
function @q(x: int): int = @p(@p(@p(@p(@p(x)))))
"""

_SCALARS = [
    *((4, "N", f"`!N` {operator} `!N`") for operator in "+-"),
    *((1, "S", f"{name}(`S`, `S`)") for name in ("min", "max")),
    *((1, "N", f"{name}(`N`)") for name in ("abs", "sign", "-")),
    *((1, "I", f"{name}(`I`, `I`)") for name in ("band", "bor", "bxor", "shl", "shr")),
    *((1, "I", f"{name}(`I`, bor(`I`, 1))") for name in ("quot", "rem")),
    *((2, "R", f"{name}(`R`)") for name in ("floor", "ceil", "round")),
    *((3, "bool", f"`S` {operator} `S`") for operator in ("==", "!=", "<", "<=", ">", ">=")),
    *((6, "bool", f"`bool` {operator} `bool`") for operator in ("&&", "||")),
    (3, "I", "`I` * `I`"),
    (2, "I", "`I` % 3"),
    (2, "I", "let @d = `I` in if @d == 0 then `!I` else `I` / @d"),
    (1, "I", "`I` ^ (`I` % 4)"),
    (1, "I", "popcount(bnot(`I`))"),
    (3, "I", "?I(`S`)"),
    (4, "R", "`R` * floor(`R`) + `R`"),
    (2, "R", "floor(sqrt(abs(`R`)) / 0.5)"),
    (6, "R", "?R(`int` % 9) / 4.0"),
    (6, "char", "char(`I`)"),
    (3, "bool", "not(`!bool`)"),
    (8, "bool", "`I` % 2 == 0"),
    (2, "bool", "(`S`, `K`) < (`S`, `K`)"),
    (2, "bool", "let @d = `int` in @d != 0 && 7 / @d < `int`"),
    (
        3,
        "E",
        _PADDING + "function @f(@x: int, @v: [?E], @y: ?E): ?E = "
        "if @q(@q(@q(@q(@x)))) % (#@v + 1) == 0 then @y else @v[#@v - 1]\n@f(`int`, `[E]`, `E`)",
    ),
    (
        2,
        "int",
        _PADDING + "function @f(@x: int, @y: ?E): int = "
        "@q(@q(@q(@q(`!int only @x: int; @y: E`))))\n@f(`int`, `E`)",
    ),
]

_AFFINE = "\\(p, q) -> (a: p.a * q.a, b: p.b * q.a + q.b), (a: ?I(1), b: ?I(0))"

# An element's type, what the operator captures, and the arguments of a fold.
_MONOIDS = [
    ("N", "", "(+), ?N(0), `{N}`"),
    ("I", "", "(*), ?I(1), `{I}`"),
    ("I", "", "bxor, ?I(0), `{I}`"),
    ("bool", "", "(||), F, `{bool}`"),
    ("I", "", "\\(a, b) -> if a != 0 then a else b, ?I(0), `{I}`"),
    ("I", "let @k = `I` in ", "\\(a, b) -> if b != @k then b else a, @k, `{I}`"),
    ("I", "let @k = `I` in ", "\\(a, b) -> a + b + @k, -@k, `{I}`"),
    ("int", "let @m = `int` % 7 + 1 in ", "\\(a, b) -> (a + b) % @m, 0, {x % @m : x in `{int}`}"),
    ("(N, I)", "", "\\(a, b) -> (a.0 + b.0, bor(a.1, b.1)), (?N(0), ?I(0)), `{(N, I)}`"),
    ("(bool, P)", "", "\\(a, b) -> if b.0 then b else a, (F, `P`), {(T, x) : x in `{P}`}"),
    ("record(a=I, b=I)", "", _AFFINE + ", `{record(a=I, b=I)}`"),
]


def _folds(element, captured, arguments):
    for name in ("reduce", "scan", "scan_inclusive"):
        type_ = element if name == "reduce" else f"{{{element}}}"
        fold = f"{captured}{name}({arguments})"
        yield 1.5, type_, fold
        if len(element) > len("bool"):  # Such a type is seldom asked for.
            yield 0.4, "A", f"let @r = ({fold}) in `A with @r: {type_}`"


# Operators that run drawn scalar code, and ones that recurse.
_BEST_KEY = (
    "let @key = \\@x -> `~~I with @x: P` in "
    "{}(\\(a, b) -> if not(a.0) || (b.0 && @key(b.1) > @key(a.1)) then b else a, "
    "(F, `P`), {{(T, x) : x in `{{P}}`}})"
)
_RECURSIVE_OPERATORS = [
    "function @operator(a: int, b: int): int = if b == 0 then a else @operator(b, a % b)\n",
    "function @operator(a: int, b: int): int = "
    "if b == 0 then a else 2 * @operator(a / 2, b / 2) + (a + b) % 2\n",
]
_DRAWN_FOLDS = [
    (2, "P", f"({_BEST_KEY.format('reduce')}).1"),
    *(
        (1.5, "{P}", f"{{@y.1 : @y in ({_BEST_KEY.format(name)})}}")
        for name in ("scan", "scan_inclusive")
    ),
    *(
        (1, type_, f"{operator}{name}(@operator, 0, {extra}{{{element} : x in `{{int}}`}})")
        for operator in _RECURSIVE_OPERATORS
        for type_, name, extra, element in [
            ("int", "reduce", "", "x % 60"),
            ("{int}", "scan", "", "x % 60"),
            ("[int]", "reduce_by_index", "3, ", "(x % 4, x % 60)"),
        ]
    ),
]

_BEST_POSITION = "\\(a, b) -> if a < 0 || (b >= 0 && @v[b] > @v[a]) then b else a, -1, &#@v"

_FOLDS = [
    *(rule for monoid in _MONOIDS for rule in _folds(*monoid)),
    *_DRAWN_FOLDS,
    (0.5, "N", "reducePlus(`!{N}`)"),
    *((3, "S", f"{name}(`{{S}}`)") for name in ("minimum", "maximum")),
    *((5, "bool", f"{name}(`{{bool}}`)") for name in ("all", "any")),
    (16, "N", "sum(`!{N}`)"),
    (5, "N", "sum(concat(`!{{N}}`))"),
    (5, "N", "sum({`!N each @x: A` : @x in concat(`{{A}}`) | `bool each @x: A`})"),
    (8, "N", "sum({`!N each @x: A` : @x in `{A}` | `bool each @x: A`})"),
    (3, "A", "let @s = `{I}` in if `bool` then `!A` else let @n = sum(@s) in `A with @n: I`"),
    (
        5,
        "N",
        "let @s = `{P}` in "
        "if `bool` then sum({`N each @x: P` : @x in @s | `bool each @x: P`}) else `!N`",
    ),
    (2, "I", "product(`{I}`)"),
    (1, "I", "reduce_comm(\\(a, b) -> a + b - a * b, ?I(0), `{I}`)"),
    (3, "float", "floor(mean({@x % 9 : @x in `{int}`}))"),
    (1, "I", "let @s = `{I}` in dot(@s, lag(`I`, @s))"),
    (10, "int", "count(`{A}`)"),
    (10, "bool", "empty(`{A}`)"),
    (1, "int", "let @s = `{S}` in if empty(@s) then -1 else argmin(@s)"),
    (1, "int", "argmax(`{S}` ++ {`S`})"),
    (2, "int", f"let @v = `[I]` in reduce({_BEST_POSITION})"),
    (2, "{int}", f"let @v = `[I]` in scan({_BEST_POSITION})"),
    (4, "{N}", "scanExPlus(`{N}`)"),
    (2, "{I}", "scan_inclusive((+), ?I(0), `!{I}`)"),
    (1, "{P}", "min_by(\\@x -> `S each @x: P`, `{P}`)"),
    (1, "{A}", "max_by(\\@x -> `S each @x: A`, `{A}`)"),
]

# A loop runs in one thread up to 32 trips, a nest up to 1024, and a constant length up to 128.
_INNER_RANGES = [
    (4, "N", "sum({`!N each @i: int` : @i in &(`int` % 5)})"),
    (4, "N", "sum({`!N each @i: int` : @i in &(`int` * 17 % 44) | `bool each @i: int`})"),
    (
        3,
        "N",
        "let @n = `int` * 19 % 56 in "
        "sum({sum({`!N each @i: int; @j: int` : @j in {@i..@n}}) : @i in &@n})",
    ),
    (4, "N", "let @v = `[E]` in sum({let @x = @v[@i] in `!N each @x: E` : @i in &#@v})"),
    (8, "{int}", "&(`!int` % 5)"),
    (4, "{int}", "&(`int` * 17 % 44)"),
    *((1, "{int}", f"&{length}") for length in (0, 1, 3, 130)),
    (4, "{I}", "{`I` % 4..`I` % 7}"),
    (2, "{I}", "let @i = `I` in {@i - 1..@i + 2}"),
    (4, "[I]", "[`I` % 4..`I` % 7]"),
]

# Each pair has one length, which the compiler can prove for few of them.
_SAME_LENGTHS = [
    ("@s", "B", "&count(@s)", "int"),
    ("&count(@s)", "int", "@s", "B"),
    ("@s", "B", "{`C each @z: B` : @z in @s}", "C"),
    ("@s", "B", "[`E each @z: B` : @z in @s]", "E"),
    ("@s", "B", "scanExPlus({`I each @z: B` : @z in @s})", "I"),
    ("@s", "B", "drop(2, @s) ++ take(2, @s)", "B"),
    ("@s ++ {`B`}", "B", "{`C`} ++ {`C each @z: B` : @z in @s}", "C"),
    ("{@z : (@i, @z) in enumerate(@s) | @i % 2 == 1}", "B", "&(count(@s) / 2)", "int"),
]


def _zip(first, first_type, second, second_type):
    body = f"`!A each @x: {first_type}; @y: {second_type}`"
    return 1.5, "{A}", f"let @s = `{{B}}` in {{{body} : @x in {first}, @y in {second}}}"


_SEQUENCES = [
    *(_zip(*pair) for pair in _SAME_LENGTHS),
    (
        2,
        "{A}",
        "let @s = `{B}`; @t = `{B}` in {`!A each @x: B; @y: B` : @x in @s ++ @t, @y in @t ++ @s}",
    ),
    (
        2,
        "{A}",
        "let @s = `{B}`; @t = `{C}`; @n = min(count(@s), count(@t)) in "
        "{`!A each @x: B; @y: C` : (@x, @y) in zip(take(@n, @s), take(@n, @t))}",
    ),
    (45, "{A}", "{`!A each @x: B` : @x in `{B}`}"),
    (20, "{A}", "{`!A each @r: {B}` : @r in `{{B}}`}"),
    (6, "{A}", "{`!A each @x: E` : @x in `[E]`}"),
    (14, "{A}", "{`!A each @x: B` : @x in `{B}` | `!bool each @x: B`}"),
    (8, "{A}", "{@x : @x in `{A}` | `!bool each @x: A`}"),
    (6, "{A}", "{`!A each @i: int; @x: B` : (@i, @x) in enumerate(`{B}`)}"),
    (6, "{A}", "{`!A` | `!bool`}"),
    (14, "{A}", "`!{A}` ++ `!{A}`"),
    (14, "{A}", "concat(`!{{A}}`)"),
    (1, "{A}", "{}?A"),
    (3, "{A}", "{`!A`}"),
    (3, "{A}", "{`!A`, `!A`}"),
    (1, "{A}", "{`!A`, `!A`, `!A`}"),
    (5, "{E}", "seq(`![E]`)"),
    (3, "{{E}}", "let @s: {{?E}} = `![[E]]` in @s"),
    (5, "{E}", "lag(`E`, `{E}`)"),
    (1, "{E}", "replicate(`int` % 4, `E`)"),
    (6, "{(int, A)}", "enumerate(`!{A}`)"),
    *((2, "{A}", f"{name}(`int`, `{{A}}`)") for name in ("take", "drop")),
    (2, "{A}", "take_while(\\@x -> `bool each @x: A`, `{A}`)"),
    (
        4,
        "{{A}}",
        "let @s = `{A}` in part(@s, concat({{F} ++ {T | `bool each @x: A`} : @x in @s}) ++ {T})",
    ),
    (3, "{{A}}", "let @s = `{{A}}` in part(concat(@s), concat({{F : _ in @r} ++ {T} : @r in @s}))"),
    (5, "{{int}}", "let @s = `{bool}` ++ {T} in part(&count({@c : @c in @s | not(@c)}), @s)"),
    (3, "{{A}}", "runs(\\@x -> `S each @x: A`, `{A}`)"),
    (6, "{[E]}", "batches(`int` % 4 + 1, `{E}`)"),
    (5, "{(E, E)}", "pairs(`[E]`)"),
    (0.3, "{E}", "{@t.1 : @t in triples(let @v = `[E]` in @v[:min(#@v, 6)])}"),
    (5, "{(E, G)}", "cross(`{E}`, `[G]`)"),
]

# A source may be stopped only after the part of it that is needed.
_STOPS = [
    (1, "{A}", "take(`int` % 3 + 1, {`!A`} ++ `{A}`)"),
    (1, "bool", "any({F : _ in `{A}`} ++ {`!bool`})"),
    (1, "bool", "all({T : _ in `{A}`} ++ {`!bool`})"),
    *((2, "bool", f"{name}({{`bool each @x: A` : @x in `{{A}}`}})") for name in ("any", "all")),
    (2, "{A}", "let @s = `{A}` in take(`int` % 3, @s) ++ {`A with @s: {A}`}"),
    (
        0.5,
        "A",
        "let @s = `{B}`; @c = any({`bool each @x: B` : @x in @s}) in `A with @s: {B}; @c: bool`",
    ),
]

# Each needs the end of a sequence before it has finished with its start.
_FUTURES = [
    (
        4,
        "{A}",
        "let @s = `{B}`; @m = maximum({`I each @x: B` : @x in @s}) in "
        "{`!A each @m: I; @x: B` : @x in @s}",
    ),
    (
        2,
        "{A}",
        "let @s = `{A}`; @n = count(@s) in {@x : (@i, @x) in enumerate(@s) | 2 * @i >= @n}",
    ),
    (3, "{A}", "let @s = `!{A}` in @s ++ @s"),
    (3, "{{A}}", "let @s = `!{A}` in {@s, `{A} with @s: {A}`, @s}"),
    (3, "{A}", "let @s = `{A}` in if count(@s) % 2 == 0 then @s else `!{A} with @s: {A}`"),
    (2, "int", "let @s = `{S}`; @m = maximum(@s) in count({@x : @x in @s | @x == @m})"),
    (20, "(int, {A})", "let @s = `!{A}` in (count(@s), @s)"),
    (20, "({A}, {B})", "let @s = `!{A}` in (@s, {`B each @x: A` : @x in @s})"),
]

_RAGGED = [
    (1, "A", "let @v = `[[E]]` in `!A with @v: [[E]]`"),
    (0.6, "A", "let @v = [[tab(@s) : @s in @r] : @r in `{{{E}}}`] in `!A with @v: [[[E]]]`"),
    (12, "[[E]]", "[tab(@r) : @r in `!{{E}}`]"),
    (6, "[[E]]", "let @v = `[E]` in [@v[@i:] : @i in &min(#@v, 4)]"),
    (3, "{E}", "concat(`![[E]]`)"),
    (3, "{E}", "let @v = `[[E]]` in {@r[@i % #@r] : (@i, @r) in enumerate(reverse(@v)) | #@r > 0}"),
    (
        3,
        "{A}",
        "let @v = `[[E]]` in {`!A each @r: [E]` : @r in {@v[@i % #@v] : @i in `{int}` | #@v > 0}}",
    ),
    (1, "int", "length(`[[E]]`)"),
]

_VECTORS = [
    (30, "[E]", "tab(`!{E}`)"),
    (15, "[E]", "[`!E each @x: A` : @x in `{A}`]"),
    (5, "[E]", "[`!E each @x: A` : @x in `{A}` | `bool each @x: A`]"),
    (4, "[E]", "[`!E`, `!E`]"),
    (1, "[E]", "[]?E"),
    (8, "[E]", "let @v = `[E]`; @i = `int` % (#@v + 1) in @v[@i:@i + `int` % (#@v - @i + 1)]"),
    (2, "[E]", "let @v = `[E]`; @i = #@v / 2 in if #@v < 4 then @v else @v[@i - 1:@i + 2]"),
    (3, "[E]", "let @v = `[E]` in @v[#@v / 2:]"),
    (3, "[E]", "let @v = `[E]` in @v[:min(#@v, 2)]"),
    (3, "[E]", "reverse(`[E]`)"),
    (8, "[[E]]", "transpose([[`E each @x: G; @i: int` : @i in &2] : @x in `[G]`])"),
    (6, "int", "#`[E]`"),
    (
        3,
        "{E}",
        "let @v = `[E]`; @k = `int` % 5 - 2 in {@v[min(max(@i + @k, 0), #@v - 1)] : @i in &#@v}",
    ),
    (
        3,
        "{N}",
        "let @v = `[N]` in "
        "{if @i > 0 then @v[@i] - @v[@i - 1] else `!N each @i: int` : @i in &#@v}",
    ),
    (3, "{N}", "let @v = `[N]` in {sum({@v[@i + @j] : @j in &3}) : @i in &(#@v - 2)}"),
]

_TEXT = [
    *((25, "{{char}}", f"{name}(`{{char}}`)") for name in ("lines", "words")),
    *(
        (2, "{A}", f"{{`!A each @w: {{char}}` : @w in {name}(`{{char}}`)}}")
        for name in ("lines", "words")
    ),
    (10, "{{char}}", "split(`char`, `{char}`)"),
    (6, "{char}", "join(`[char]`, `{{char}}`)"),
    (4, "{char}", "lower(`{char}`)"),
    (2, "{char}", "trim(`{char}`)"),
    (1, "bool", "starts_with(`{char}`, `[char]`)"),
    (0.3, "bool", "contains(`{char}`, `[char]`)"),
    (1, "bool", "`[char]` == `[char]`"),
    (1, "bool", "`{char}` < `[char]`"),
]

# These surely run in one thread. grammar_repetition.py has loops with drawn bodies.
_LOOPS = [
    (2, "I", "let @k = `I` in loop @x = `I` for @i < `int` % 9 do @x * @k + ?I(@i)"),
    (2, "E", "let @v = `[E]` in loop @x = `E` for @y in @v do if #@v % 2 == 0 then @y else @x"),
    (2, "E", "(loop (@x, @y, @n) = (`E`, `E`, `int` % 5) while @n > 0 do (@y, @x, @n - 1)).0"),
    (1, "int", "loop @x = `int` for @y in {@i : @i in &(`int` % 9) | @i != 2} do @x * 3 + @y"),
    (
        2,
        "[E]",
        "function @f(@v: [?E], @n: int): [?E] = if #@v <= @n then @v else @f(@v[1:], @n)\n"
        "@f(`[E]`, `int` % 3)",
    ),
]

TOTAL = [
    *(_ANY_TYPE + _SCALARS + _LOOPS + _FOLDS + _INNER_RANGES + _SEQUENCES + _VECTORS + _TEXT),
    *(_STOPS + _FUTURES + _RAGGED + REPETITION + LIBRARY),
]

PARTIAL = [
    (6, "I", "`I` / `I`"),
    (3, "I", "`I` % `I`"),
    (2, "int", "`int` ^ `int`"),
    (3, "int", "argmax(`{S}`)"),
    (8, "E", "`[E]`[`I`]"),
    # Nearly all of a long run passes these checks, which tempts a back end to leave them out.
    (8, "{E}", "let @v = `[E]`; @k = `int` % 3 - 1 in {@v[@i + @k] : @i in &#@v}"),
    (8, "N", "let @v = `[N]`; @k = `int` % 3 in sum({@v[@i * @k] : @i in &(#@v / 2 + 1)})"),
    (6, "A", "the(`{A}`)"),
    (4, "A", 'assert(`bool`, "drawn", `A`)'),
    (10, "{A}", "{`A each @x: B; @y: C` : @x in `{B}`, @y in `{C}`}"),
    (10, "{{A}}", "part(`{A}`, `{bool}`)"),
    (10, "[E]", "`[E]`[`I`:`J`]"),
    (6, "[[E]]", "transpose(`[[E]]`)"),
    *PARTIAL_LIBRARY,
]
