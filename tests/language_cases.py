"""Small programs for what the conformance corpus lacks, as data that any device can run.

A case has the corpus's keys: `id`, `defs`, `expr`, then `type` and `expect` (as `--format json`
prints it) or `error`. A run-time error also has part of its `message`. Every float here is exact,
so results can be compared as JSON text. Only the topics `loop` and `recursion` loop or recurse.
"""

from math import inf, nan


def gives(expr, type_, expect, defs=""):
    return {"defs": defs, "expr": expr, "type": type_.replace(" ", ""), "expect": expect}


def fails(expr, message, defs=""):
    return {"defs": defs, "expr": expr, "error": "runtime", "message": message}


_MAP = "function map(f, s) = {f(x) : x in s}\n"
_JETS = "const JETS = [(pt: 3.0, id: 0), (pt: 9.0, id: 1), (pt: 9.0, id: 2), (pt: 1.0, id: 3)]"

_TOPICS = {
    "text_keys": [
        gives('argmax(["b", "c", "ab", "c"])', "int", 1),
        gives('{argmin({tab(w) : w in words(l)}) : l in lines("b a ab a\\nz")}', "{int}", [1, 0]),
        gives('max_by(\\w -> (#w, w), ["ab", "c", "ba", "aa"])', "{[char]}", ["ba"]),
    ],
    "float": [
        gives(
            "(1.5e-3 * 0.0, 7 / 2.0, 2^-1.0, 1.5^2)",
            "(float,float,float,float)",
            [0.0, 3.5, 0.5, 2.25],
        ),
        gives("{x % 2 : x in {5.5, -5.5}}", "{float}", [1.5, 0.5]),
        gives("{round(x) : x in {0.5, 1.5, 2.5, -1.5}}", "{float}", [0.0, 2.0, 2.0, -2.0]),
        gives("(floor(-1.5), ceil(1.25), sqrt(16))", "(float,float,float)", [-2.0, 2.0, 4.0]),
        gives("{x / 0 : x in {1.0, -1.0, 0.0}}", "{float}", [inf, -inf, nan]),
        gives("{i8(x) : x in {nan, 1e9, -inf, -1.9}}", "{i8}", [0, 127, -128, -1]),
        gives("(min(nan, 1), maximum({1, nan, 3}))", "(float,float)", [nan, nan]),
        gives("{x + 1 == x : x in {f32(16777216), 4}}", "{bool}", [True, False]),
        gives("sum({f32(i) : i in &100})", "f32", 4950.0),
        gives("(isnan(nan), isinf(-inf), f32(pi) == pi)", "(bool,bool,bool)", [True, True, True]),
    ],
    "integer": [
        gives("{x + 100 : x in {i8(100), -100}}", "{i8}", [-56, 0]),
        gives("{x - 1 : x in {u8(0), 255}}", "{u8}", [255, 254]),
        gives("(u8(300), i16(-40000), u32(-1))", "(u8,i16,u32)", [44, 25536, 4294967295]),
        gives("u64(0xffff_ffff_ffff_ffff) / 2", "u64", 2**63 - 1),
        gives("sum({u8(200), 100})", "u8", 44),
        gives("{x / -1 : x in {i32(-2147483648), 5}}", "{i32}", [-(2**31), -5]),
        gives("(-7 / 2, -7 % 2, quot(-7, 2), rem(-7, 2))", "(int,int,int,int)", [-4, 1, -3, -1]),
        gives("{(shl(1, n), shr(-8, n)) : n in {1, 64}}", "{(int,int)}", [[2, -4], [0, -1]]),
        gives("(band(12, 10), bxor(12, 10), popcount(i8(-1)))", "(int,int,i8)", [8, 6, 8]),
        gives("(2^3^2, -2^2, i8(2)^7)", "(int,int,i8)", [512, -4, -128]),
        gives("(int(T), char(97) == 'a', bool(2))", "(int,bool,bool)", [1, True, True]),
        gives("{u8(253)..255}", "{u8}", [253, 254, 255]),
        gives("({3..2}, &i32(2))", "({int},{int})", [[], [0, 1]]),
    ],
    "literal": [
        gives(
            "(3e10, count({3e10..3e10}), 3e10 + int(1))",
            "(float,int,int)",
            [3e10, 1, 3 * 10**10 + 1],
        ),
        gives("let k = 2 in (k, k * f32(1.5))", "(f32,f32)", [2.0, 3.0]),
        gives("(K * i8(2), K * 0.5, K)", "(i8,float,int)", [12, 3.0, 6], "const K = 2 * 3"),
        gives("twice(100) + i8(0)", "i8", -56, "function twice(x) = x + x"),
        gives("let r: i32 = power(2, 5) in r", "i32", 32, "function power(a, b) = a^b"),
        gives("{1, 2.5}", "{float}", [1.0, 2.5]),
        gives("(-9223372036854775808, i8(0) + -128)", "(int,i8)", [-(2**63), -128]),
        gives("({} ++ {T}, if T then [] else [1.5])", "({bool},[float])", [[True], []]),
        gives(r'"a\n\x41\"é"', "[char]", 'a\nA"é'),
    ],
    "record": [
        gives("{j.id : j in JETS | j.pt > 2}", "{int}", [0, 1, 2], _JETS),
        gives(
            "{(a: 1, b: T), (b: F, a: 2)}",
            "{(a:int,b:bool)}",
            [{"a": 1, "b": True}, {"a": 2, "b": False}],
        ),
        gives(
            "flip((y: 1, x: 2))",
            "(x:f32,y:f32)",
            {"x": 1.0, "y": 2.0},
            "type P = (x: f32, y: f32)\nfunction flip(p: P): P = (y: p.x, x: p.y)",
        ),
        gives("{sum(r.hits) + r.n : r in {(n: 1, hits: &3), (n: 2, hits: [5])}}", "{int}", [4, 7]),
        gives("(1, (2, 3)).1.0", "int", 2),
        gives(
            r"reduce(\(a, b) -> (lo: min(a.lo, b.lo), hi: max(a.hi, b.hi)), (hi: 0, lo: 99), "
            "{(lo: x, hi: x) : x in {4, 2, 7}})",
            "(lo:int,hi:int)",
            {"lo": 2, "hi": 7},
        ),
    ],
    "vector": [
        gives(
            "let v = [5, 6, 7] in (#v, v[0], v ! 2, v[u8(1)])", "(int,int,int,int)", [3, 5, 7, 6]
        ),
        gives(
            "let v = [0..4] in (v[1:3], v[:1], v[4:], v[5:])",
            "([int],[int],[int],[int])",
            [[1, 2], [0], [4], []],
        ),
        gives("let v = [10, 20, 30] in {v[i] : i in {2, 0, 2}}", "{int}", [30, 10, 30]),
        gives("let v = [1, 2] in {sum(v) * k : k in &3}", "{int}", [0, 3, 6]),
        gives("let v = [0..5] in {sum(v[i:i + 2]) : i in &3}", "{int}", [1, 3, 5]),
        gives("[x * x : x in &5 | x != 2] ++ [1]", "{int}", [0, 1, 9, 16, 1]),
        gives("let v = [1] in {i < #v && v[i] > 0 : i in &2}", "{bool}", [True, False]),
    ],
    "ragged": [
        gives("[[0..n - 1] : n in &3]", "[[int]]", [[], [0], [0, 1]]),
        gives(
            "let m = [[1], [], [2, 3]] in (m[2][1], {#r : r in m})", "(int,{int})", [3, [1, 0, 2]]
        ),
        gives("let m = [[1], [2, 3]] in if #m > 1 then m else {&2}", "{{int}}", [[1], [2, 3]]),
        gives(
            "f([(1, [2, 3])])",
            "int",
            6,
            "function f(s: {(int, {int})}) = sum({k + sum(r) : (k, r) in s})",
        ),
        gives("lag([], {[1], [2, 3]})", "{[int]}", [[], [1]]),
        gives(
            "(reverse([[1], []]), replicate(2, [7]))", "([[int]],{[int]})", [[[], [1]], [[7], [7]]]
        ),
        gives("transpose([[1, 2, 3], [4, 5, 6]])", "[[int]]", [[1, 4], [2, 5], [3, 6]]),
        gives("(batches(2, &5), batches(2, &0))", "({[int]},{[int]})", [[[0, 1], [2, 3], [4]], []]),
        gives(r'runs(\w -> w, {"a", "a", "b"})', "{{[char]}}", [["a", "a"], ["b"]]),
        gives(
            '{contains(line, "ab") : line in lines("cab\\nba\\n\\nab")}',
            "{bool}",
            [True, False, False, True],
        ),
        gives('{trim(t) : t in {" a  b\\t", "  ", ""}}', "{{char}}", ["a  b", "", ""]),
        fails("transpose([[1], [2, 3]])", "rows of one length, but they have 1 and 2"),
        fails("batches(0, &3)", "needs a size above 0, but it is 0"),
    ],
    "function": [
        gives(r"let k = 3 in map(\x -> x * k, &3)", "{int}", [0, 3, 6], _MAP),
        gives("(map(abs, {-1}), map((+), zip(&2, &2)))", "({int},{int})", [[1], [0, 2]], _MAP),
        gives("map(sub, {(5, 2)})", "{int}", [3], _MAP + "function sub(a: int, b: int) = a - b"),
        gives(r"reduce(\p -> p.0 + p.1, 0, &4)", "int", 6),
        gives(r"let x = 1; f = \y -> x + y; x = 10 in f(x)", "int", 11),
        gives(r"let x = 2; s = 5 in map(\y -> x * y + s, &2)", "{int}", [5, 7], _MAP),
        gives(
            r"let k = 1 in twice(\x -> twice(\y -> y + k, x), 0)",
            "int",
            4,
            "function twice(f, x) = f(f(x))",
        ),
        gives(r"let s = &4 in once(\k -> k * sum(s))", "int", 12, "function once(f) = f(2)"),
        gives(
            "(norm2((x: 3, y: 4)), norm2((y: 0.5, x: 0.0, z: T)))",
            "(int,float)",
            [25, 0.25],
            "function norm2(p) = p.x * p.x + p.y * p.y",
        ),
        gives(
            "(step(1), step(1, 5))",
            "(int,int)",
            [3, 6],
            "function step(x: int, by: int = 2) = x + by",
        ),
        gives("(max(1), maximum({1, 2}))", "(int,int)", [-1, 2], "function max(x: int) = -x"),
    ],
    "compare": [
        gives(
            "{p < (1, 2) : p in {(0, 9), (1, 1), (1, 2), (2, 0)}}",
            "{bool}",
            [True, True, False, False],
        ),
        gives(
            "((1, T) == (1, T), (1, 2) >= (1, 2), (nan, 1) != (nan, 1))",
            "(bool,bool,bool)",
            [True] * 3,
        ),
        gives('{w == "to" : w in words("to t too ta")}', "{bool}", [True, False, False, False]),
        gives('{"b" <= w : w in words("a b ba c")}', "{bool}", [False, True, True, True]),
        gives(
            '("" < "a", "ab" != "ab", (1, "b") > (1, "ab"), "z" < "é")',
            "(bool,bool,bool,bool)",
            [True, False, True, True],
        ),
    ],
    "fold": [
        gives(
            "(sum({}f32), product({2, 3, 4}), dot([1, 2], {3, 4}))", "(f32,int,int)", [0.0, 24, 11]
        ),
        gives(
            "(minimum({}u8), maximum({}float), minimum({3, -1}))", "(u8,float,int)", [255, -inf, -1]
        ),
        gives(
            "{(all(r), any(r)) : r in {{}, {T, F}}}",
            "{(bool,bool)}",
            [[True, False], [False, True]],
        ),
        gives(
            "(mean({i8(100), 101}), mean({f32(1), 2}), mean(&0))",
            "(float,f32,float)",
            [100.5, 1.5, nan],
        ),
        gives("{count(r) : r in {{&2, &0}, {}}}", "{int}", [2, 0]),
        gives(
            "(scan(max, 0, {2, 1, 3}), scan_inclusive((*), 1, {2, 3}))",
            "({int},{int})",
            [[0, 2, 2], [2, 6]],
        ),
        gives(
            r"scan_inclusive(\(a, b) -> if b == 0 then a else b, 0, {0, 4, 0, 7, 0})",
            "{int}",
            [0, 4, 4, 7, 7],
        ),
        gives(
            r"reduce(\((a, m), (b, n)) -> (a * n + b, m * n), (0, 1), {(d, 10) : d in {1..7}}).0",
            "int",
            1234567,
        ),
        gives(
            r"let v = [3, 9, 4] in reduce_comm(\(a, b) -> if v[a] >= v[b] then a else b, 0, &3)",
            "int",
            1,
        ),
    ],
    "pick": [
        gives(
            "(argmin({3, 1, 1}), argmax({1, 5, 5}), argmin({1, nan, nan}))",
            "(int,int,int)",
            [1, 1, 1],
        ),
        gives("{argmax({(i * 3) % n : i in &n}) : n in {1, 4, 5}}", "{int}", [0, 1, 3]),
        gives(r"max_by(\j -> j.pt, JETS)", "{(pt:float,id:int)}", [{"pt": 9.0, "id": 1}], _JETS),
        gives(r"{min_by(\x -> (x % 2, -x), &n) : n in {0, 4}}", "{{int}}", [[], [2]]),
        gives('max_by(count, words("a bcd efg"))', "{{char}}", ["bcd"]),
        fails("argmin(&0)", "`argmin` needs an element"),
    ],
    "sequence": [
        gives(
            "(zip(&2, {T, F}), enumerate({7, 8}))",
            "({(int,bool)},{(int,int)})",
            [[[0, True], [1, False]], [[0, 7], [1, 8]]],
        ),
        gives("enumerate({&1, &0})", "{(int,{int})}", [[0, [0]], [1, []]]),
        gives(
            "{(take(n, &3), drop(n, &3)) : n in {-1, 1, 9}}",
            "{({int},{int})}",
            [[[], [0, 1, 2]], [[0], [1, 2]], [[0, 1, 2], []]],
        ),
        gives("take(2, {&n : n in &4})", "{{int}}", [[], [0]]),
        gives(r"take_while(\x -> x < 3, {1, 2, 3, 1})", "{int}", [1, 2]),
        gives(r"{runs(\x -> x / 2, &n) : n in {0, 5}}", "{{{int}}}", [[], [[0, 1], [2, 3], [4]]]),
        gives("{lag(9, &n) : n in &4}", "{{int}}", [[], [9], [9, 0], [9, 0, 1]]),
        gives(
            "(replicate(2, 1.5), replicate(-1, T), reverse([1..3]))",
            "({float},{bool},[int])",
            [[1.5, 1.5], [], [3, 2, 1]],
        ),
        gives("pairs([1, 2, 3])", "{(int,int)}", [[1, 2], [1, 3], [2, 3]]),
        gives("triples([1..4])", "{(int,int,int)}", [[1, 2, 3], [1, 2, 4], [1, 3, 4], [2, 3, 4]]),
        gives(
            "cross([1, 2], [T, F])", "{(int,bool)}", [[1, True], [1, False], [2, True], [2, False]]
        ),
        gives("part({}int, {})", "{{int}}", []),
        gives(
            "let s = {1.0, 2.0, 6.0}; m = mean(s) in {x - m : x in s}", "{float}", [-2.0, -1.0, 3.0]
        ),
    ],
    "text": [
        gives(r'lines("a\r\n\nb\rc\nd\r")', "{{char}}", ["a", "", "b\rc", "d\r"]),
        gives(r'(lines(""), lines("a\n"))', "({{char}},{{char}})", [[], ["a"]]),
        gives(r'words(" a\tbc\n\x0b\x0c\rd")', "{{char}}", ["a", "bc", "d"]),
        gives(
            """(split(',', "a,,b,"), split(',', ""))""",
            "({{char}},{{char}})",
            [["a", "", "b", ""], [""]],
        ),
        gives('join(", ", words("a b c"))', "{char}", "a, b, c"),
        gives(
            '{starts_with(w, "ab") : w in words("a ab abc b")}',
            "{bool}",
            [False, True, True, False],
        ),
        gives('lower("@AZ[É")', "{char}", "@az[É"),
        gives('(#"é", "ab" ++ "c", "abc"[1:])', "(int,{char},[char])", [2, "abc", "bc"]),
    ],
    "loop": [
        gives("loop (a, b) = (0, 1) for i < 10 do (b, a + b)", "(int,int)", [55, 89]),
        gives("loop total = 0 for i < u8(4) do total + i", "u8", 6),
        gives("loop x = 7 for i < -1 do 0", "int", 7),
        gives("{loop x = n while x % 2 == 0 do x / 2 : n in {1, 12, 40}}", "{int}", [1, 3, 5]),
        gives("loop n = 0 for (d, base) in {(1, 10), (2, 10)} do n * base + d", "int", 12),
        gives("let s = &4 in loop x = 0 for i < 3 do x + sum(s)", "int", 18),
        gives("loop v = [] for i < 3 do tab(v ++ {i})", "[int]", [0, 1, 2]),
        gives(r"reduce(\(a, b) -> loop x = a for i < b do x + 1, 0, &4)", "int", 6),
    ],
    "recursion": [
        gives(
            "down(20000, 0)",
            "int",
            20000,
            "function down(n: int, k: int): int = if n == 0 then k else down(n - 1, k + 1)",
        ),
        gives(
            "{even(n) : n in &3}",
            "{bool}",
            [True, False, True],
            "function even(n: int): bool = n == 0 || odd(n - 1)\n"
            "function odd(n: int): bool = n != 0 && even(n - 1)",
        ),
        gives(
            r"let k = 2 in repeat(\x -> x * k, 1, 5)",
            "f32",
            32.0,
            "function repeat(f, x, n: int): f32 = if n == 0 then x else repeat(f, f(x), n - 1)",
        ),
        gives(
            "the(map(size, {3}))", "int", 8, _MAP + "function size(n): int = 1 + sum(map(size, &n))"
        ),
        gives(
            "qsort([3, 1, 2, 1])",
            "[int]",
            [1, 1, 2, 3],
            """function qsort(v: [int]): [int] =
              if #v <= 1 then v else
              let p = v[#v / 2];
                  r = [qsort(w) : w in {[x : x in v | x < p], [x : x in v | x > p]}]
              in tab(r[0] ++ {x : x in v | x == p} ++ r[1])""",
        ),
    ],
    "failure": [
        fails("let v = [1, 2, 3] in {v[i] : i in &4}", "index 3, length 3"),
        fails("{[1 : _ in &(b % 4)][b] : b in {1, 1}}", "index 1, length 1"),
        fails("let m = [[i, i] : i in &3] in {#m[b] : b in &4}", "index 3, length 3"),
        fails("{count([[1, 2], [3, 4]][b]) : b in &3}", "index 2, length 2"),
        fails("let v = [x : x in &3 | x > 5] in {[v : _ in v][i] : i in &2}", "index 0, length 0"),
        fails("let m = [[]u8 : _ in &3] in {m[i + 1] : i in &3}", "index 3, length 3"),
        fails("let m = [[i, i] : i in &3] in {1 : _ in m[5]}", "index 5, length 3"),
        fails("{i : (i, _) in enumerate([[1, 2], [3, 4]][2])}", "index 2, length 2"),
        fails("{loop a = 0 for _ in [[1], [2]][b] do a + 1 : b in &3}", "index 2, length 2"),
        fails("let m = [[i : _ in &0] : i in &3] in {sum(m[b]) : b in &4}", "index 3, length 3"),
        fails("let m = [[i : _ in &0] : i in &3] in {seq(m[b]) : b in &4}", "index 3, length 3"),
        fails("[1, 2][-1]", "index -1, length 2"),
        fails("[1, 2][1:3]", "from 1 to 3, length 2"),
        fails("[1, 2][2:1]", "from 2 to 1, length 2"),
        fails("{rem(7, x) : x in {1, 0}}", "7 is divided by 0"),
        fails("{2^n : n in {1, -1}}", "base 2, exponent -1"),
        fails("zip(&2, &3)", "unequal lengths"),
        fails("the(&2)", "needs exactly one element"),
        fails("part(&2, {})", "the flags of `part`"),
        fails("part(&1, {T, F})", "must end with T"),
        fails('{assert(x < 2, "x is {big}", x) : x in &3}', "assertion failed: x is {big}"),
        fails('assert(F, "no rows", &2)', "assertion failed: no rows"),
        gives('{assert(x < 2, "big", x) : x in &3 | x < 2}', "{int}", [0, 1]),
        gives("(F && 1 / 0 == 0, T || [T][5])", "(bool,bool)", [False, True]),
    ],
}

CASES = [
    {"id": f"{topic}-{number:02}", **case}
    for topic, cases in _TOPICS.items()
    for number, case in enumerate(cases, 1)
]
