"""Makes programs that run some functions until they are hot, and then change what those could assume."""

import random
import re

NUMBERS = ["0", "1", "2", "3", "-1", "7", "0.5", "-2.5"]
EDGES = [
    *("2**62 - 1", "-(2**62)", "2**63", "-(2**63)", "2**64 - 1", "2**53 + 1", "10**30"),
    *("-0.0", "1e308", "1e-300", "math.inf", "math.nan", "True", "False", "None", "Number(4)", "1j"),
]
# Code that has seen only ints meets the largest that it still holds in a word.
INTS = NUMBERS[:6]
WORD_EDGES = ["2**62 - 1", "-(2**62)", "2**61 + 1", "2**53 + 1", "-(2**33)", "3"]
CLASSES = ["Base", "Derived", "Sibling", "Noisy", "Slotted"]

# A rule is text with holes, each of which names the rule that fills it. Leaves come first, for when depth runs out.
LEAVES = {
    "n": ["a", "b", "c", "i", "a", "b", "1", "2", "7", "0.5", "SCALE", "o.x", "o.y"],
    "k": ["0", "1", "2", "-1", "i"],
    "small": ["3", "-2", "0.25", "SCALE", "0x9E3779B97F4A7C15", "2**31"],
    "s": ["s", "s", "'a'", "'key'", "''", "'é1'"],
    "l": ["l", "l", "[a, b]", "[]", "(1, c)"],
    "d": ["d", "d", "{'a': a, 'key': b}"],
    "o": ["o", "o", "p"],
    "t": ["a", "l", "o", "s", "a < b", "i == 1", "True"],
    "items": ["l", "range(3)", "range(i % 5, 4)", "d.values()", "Countdown(2)"],
    "variable": ["a", "b", "c"],
    "class": CLASSES,
    "compare": ["<", "<=", "==", "!=", ">", ">="],
    "error": ["Failure", "KeyError", "(IndexError, ArithmeticError)", "Exception"],
}
EXPRESSIONS = {
    "n": """
        (<n> + <n>) | (<n> - <n>) | (<n> * <small>) | (<n> / <n>) | (<n> // <small>) | (<n> % <small>) | (-<n>)
        (<k> << i) | (<k> ^ <k>) | ((<k> * <small> + <k>) & 0xFFFFFFFF) | ((<n> * <small> + <k>) % 2**64) | (<k> >> 1)
        ((<n> * <small>) % 1000003) | (<n> if <t> else <n>) | (<n> or <n>) | (<n> and <n>) | (<n> + (<t> is True))
        abs(<n>) | min(<n>, <n>) | max(<n>, <n>, <n>) | int(<n>) | float(<n>) | round(<n>) | math.sqrt(abs(<n>))
        math.floor(<n>) | divmod(<n>, 3)[1] | len(<l>) | len(<s>) | len(<d>) | len(dead) | ord((<s> + 'z')[0])
        <l>[<k>] | (<n>, <n>)[<k> % 2] | <d>[<s>] | <d>.get(<s>, <n>)
        <d>.get((i, 1), 0) | <o>.x | <o>.size | <o>.limit
        <o>.step() | <o>.step(<n>) | <o>.step(amount=<n>) | getattr(<o>, 'z', <n>) | blend(<n>) | blend(<n>, third=<n>)
        blend(*<l>, 1) | blend(<n>, **<d>) | check(<n>) | (lambda z, w=<n>: z + w + c)(<n>) | peek('<variable>')
        sum(<items>) | sum(<n> for i in <items> if <t>)
        max((<n> for _ in <items>), default=0) | next(iter(<items>), 0)
        <function> | <function> | <function> | finish(<coroutine>)
    """,
    "t": """
        (<n> <compare> <n>) | (<n> <compare> <n> <compare> <n>) | (not <t>) | (<t> and <t>) | (<t> or <t>)
        (<s> <compare> <s>) | (<s> in 'abc1') | (<s> in ('a', 'key'))
        (<s> in <d>) | (<k> not in <l>) | (<k> in {1, 2})
        (<o> is <o>) | (<o> == <o>) | (<n> is None) | isinstance(<o>, <class>) | isinstance(<n>, (int, str))
        (type(<o>) is <class>) | hasattr(<o>, 'z') | (lambda z: z <compare> z)(<n> * math.inf)
        <s>.isdigit() | any(<t> for b in <items>) | ((<k>, <s>) < (<k>, <s>))
    """,
    "s": "(<s> + <s>)[:6] | <s>[<k>:] | (<s> + 'x')[<k>] | f'{<k>}{<s>}'[:6] | chr(97 + i) | ''.join(z for z in <s>)",
    "l": """
        [<n> for _ in <items>] | [z for z in <items> if <t>] | list(<items>) | <l>[<k>:] | <l>[::-1] | [<n>, <n>, <n>]
        tuple(<n> for _ in <items>) | [y + z for y, z in zip(<items>, <items>)] | [y for y, _ in enumerate(<items>, 1)]
    """,
    "d": "{<s>: <n>} | {**<d>, 'b': <n>} | {y: z for y, z in <d>.items() if <t>} | dict(a=<n>)",
    "o": "<class>(<n>) | <class>(<n>, y=<n>) | (<o> if <t> else <o>)",
    "items": "<l> | reversed(<l>) | (<n> for _ in <items>) | tidy(<items>) | <generator> | <generator> | b'ab'",
}
SIMPLE = """
    <variable> = <n> | <variable> = <n> | <variable> += <n>
    a, b = <n>, <n> | b, c = <l> | total = <n> | note(<n>, <t>)
    s = <s> | l = list(<l>) | d = <d> | p = <o> | <o>.x = <n> | <o>.y += <n> | <o>.z = <n> | note(len(dead), <l>)
    l[<k>] = <n> | len(l) < 6 and l.append(<n>) | l and l.pop() | d[<s>] = <n> | d.pop(<s>, 0) | p = o | note(<o>, <d>)
    poke('c', <n>) | if <t>: raise Failure(<n>) | if <t>: return<result> | if <t>: <change>
    b = p.y; <o>.y = <n>; total = b - p.y | total = <n> * <small>
    held = {'a': <o>}; held.clear(); total = len(dead) | held = [Noisy(<n>)]; held *= 0; total = len(dead)
"""
CHANGES = """
    SCALE = <edge> | SCALE = 2 | Base.limit = <edge> | Derived.limit = 0.5 | Base.step = lambda self, amount=9: amount
    Sibling.x = property(lambda self: 8, lambda self, value: None) | Base.__bool__ = lambda self: False
    Base.step.__defaults__ = (4,) | globals()['abs'] = lambda z: z | globals()['check'] = abs | o.__class__ = Sibling
    vars(o)['step'] = lambda amount=0: -1 | o.__dict__.pop('z', 0)
"""
BLOCKS = [
    ["if <t>:"],
    ["if <t>:", "else:"],
    ["for i in range(3):"],
    ["for <variable> in <items>:"],
    ["for i, <variable> in enumerate(<items>):", "else:"],
    ["for s, <variable> in <d>.items():"],
    ["for s in <s>:"],
    ["try:", "except <error>:"],
    ["try:", "except Failure as error:"],
    ["try:", "finally:"],
    ["with <o> as p:"],
]


def alternatives(text: str) -> list[str]:
    return [choice for line in text.strip().splitlines() for choice in line.strip().split(" | ")]


class Writer:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.lines: list[str] = []
        self.defined: dict[str, list[str]] = {"function": [], "generator": [], "coroutine": []}
        self.kind = "function"

    def rule(self, name: str, depth: int) -> str:
        if name in self.defined:
            fallback = {"function": "blend(<n>, <n>)", "generator": "tidy(l)", "coroutine": "(yield_nothing())"}[name]
            callees = self.defined[name] if depth >= 0 else []
            return f"{self.random.choice(callees)}(<n>, <n>, s, l, d, <o>)" if callees else fallback
        choices = {"edge": EDGES, "change": alternatives(CHANGES), "result": [" <n>"]}.get(name)
        if choices is None:
            is_leaf = name not in EXPRESSIONS or depth <= 0 or self.random.random() < 0.35
            choices = LEAVES[name] if is_leaf else alternatives(EXPRESSIONS[name])
        return self.random.choice(choices)

    def fill(self, text: str, depth: int = 2) -> str:
        return re.sub(r"<([a-z]+)>", lambda hole: self.fill(self.rule(hole[1], depth), depth - 1), text)

    def add(self, indent: int, text: str) -> None:
        self.lines.append("    " * indent + self.fill(text))

    def statement(self, indent: int, in_loop: bool) -> None:
        roll = self.random.random()
        if roll < 0.3 and indent < 4:
            for position, head in enumerate(self.random.choice(BLOCKS)):
                self.add(indent, head)
                is_loop = position == 0 and head.startswith("for")
                # A generator that yields as it is closed leaves a cycle on CPython, which keeps its variables alive.
                kind = self.kind
                self.kind = "function" if head == "finally:" else kind
                for _ in range(self.random.randint(1, 3)):
                    self.statement(indent + 1, is_loop or in_loop)
                self.kind = kind
        elif roll < 0.36 and in_loop:
            self.add(indent, self.random.choice(["if <t>: break", "if <t>: continue"]))
        elif roll < 0.6 and self.kind == "generator":
            self.add(indent, "yield <n>")
        elif roll < 0.5 and self.kind == "coroutine":
            self.add(indent, "<variable> = await <coroutine>")
        else:
            self.add(indent, self.random.choice(alternatives(SIMPLE)))

    def function(self, name: str, kind: str) -> None:
        self.kind = kind
        self.add(0, f"{'async ' * (kind == 'coroutine')}def {name}(a, b, s, l, d, o):")
        self.add(1, "global total, SCALE")
        # The optimiser cannot tell whether `latest` is `o`.
        self.add(1, "c, i, p = 2, 1, " + self.random.choice(["o", "latest"]))
        for _ in range(self.random.randint(1, 4)):
            self.statement(1, False)
        shown = self.random.choice(["", ", a, b, c"]) if name == "main" else ""
        self.add(1, "yield <n>" if kind == "generator" else f"return <n>{shown}")
        self.defined[kind].append(name)

    def calls(self, numbers: list[str], classes: list[str], count: int) -> None:
        a, b, x = (self.random.choice(numbers) for _ in range(3))
        text, items = self.random.choice(["'ab'", "'1'", "'key'", "'€a'"]), f"[1, {x}, 3]"
        self.add(0, f"for i in range({count}):")
        self.add(1, f"latest = o = {self.random.choice(classes)}({x}, i)")
        self.add(1, f"attempt(main, {a}, {b} if i % 4 else i, {text}, {items}, {{'a': 1, 'key': {b}}}, o)")

    def program(self) -> str:
        self.lines += ["async def yield_nothing():", "    return 1"]
        for index in range(self.random.randint(1, 4)):
            self.function(f"part{index}", self.random.choice(["function", "function", "generator", "coroutine"]))
        self.function("main", "function")
        usual, unusual = self.random.choice([(NUMBERS, NUMBERS + EDGES)] * 2 + [(INTS, WORD_EDGES)])
        self.calls(usual, CLASSES[: self.random.randint(1, 5)], 14)
        for _ in range(3):
            if self.random.random() < 0.6:
                self.add(0, "<change>")
            self.calls(self.random.choice([usual, unusual]), CLASSES, self.random.choice([2, 8]))
        return "\n".join(self.lines) + "\n"


def generate(seed: int) -> str:
    return Writer(seed).program()
