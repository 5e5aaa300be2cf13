"""Everyday uses of pure-Python libraries. `uses.py NAME SIZE` runs one, and prints a digest of its result."""

import hashlib
import io
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any

PYTHON = 'def total_{0}(rows, scale={0}.5):\n    """Adds."""\n    return sum(row["k{0}"] * scale for row in rows)  # all\n'
MARKDOWN = "## Part {0}\n\nSome *stressed* and **strong** `code`, a [link](/{0}).\n\n- one\n- two\n    - three\n\n> Quote\n\n"
SUM = "({0} + 2.5) * x - 7 / (y + {0}) * (1 + (z - 3))"


def repeated(template: str, count: int) -> str:
    return "".join(map(template.format, range(count)))


def run_pygments(size: int) -> object:
    from pygments import formatters, highlight, lexers

    return highlight(repeated(PYTHON, 300 * size), lexers.PythonLexer(), formatters.HtmlFormatter())


def run_pyparsing(size: int) -> object:
    import pyparsing

    atom = pyparsing.common.number | pyparsing.common.identifier
    levels = [(pyparsing.one_of(signs), 2, pyparsing.OpAssoc.LEFT) for signs in ("* /", "+ -")]
    grammar = pyparsing.infix_notation(atom, levels)
    return [grammar.parse_string(SUM.format(number)).as_list() for number in range(20 * size)]


def run_lark(size: int) -> object:
    import lark

    rules = '?sum: product | sum ("+"|"-") product\n?product: atom | product ("*"|"/") atom\n'
    rules += '?atom: NUMBER | CNAME | "(" sum ")"\n%import common (NUMBER, CNAME, WS)\n%ignore WS'
    parser = lark.Lark(rules, start="sum", parser="lalr")
    return [parser.parse(SUM.format(number)).pretty() for number in range(500 * size)]


def run_pycparser(size: int) -> object:
    from pycparser import c_generator, c_parser

    source = "int f{0}(int *p, int n) {{ int s = 0; for (int i = 0; i < n; i++) s += p[i] * {0}; return s; }}\n"
    return c_generator.CGenerator().visit(c_parser.CParser().parse(repeated(source, 200 * size)))


def run_sqlparse(size: int) -> object:
    import sqlparse

    query = "select a, count(*) from t{0} join u on t.id = u.id where x > {0} and y in (1, 2) group by a;"
    return [sqlparse.format(query.format(number), reindent=True) for number in range(40 * size)]


def run_markdown(size: int) -> object:
    import markdown

    return [markdown.markdown(repeated(MARKDOWN, 20)) for _ in range(10 * size)]


def run_mistune(size: int) -> object:
    import mistune

    return [mistune.html(repeated(MARKDOWN, 20)) for _ in range(20 * size)]


def run_jinja2(size: int) -> object:
    import jinja2

    source = "{% for row in rows if row.n is odd %}<td>{{ loop.index }} {{ row.name|title }}</td>{% endfor %}"
    template = jinja2.Environment(autoescape=True).from_string(source)
    rows = [{"n": number, "name": f"a <b> {number}"} for number in range(200)]
    return {template.render(rows=rows) for _ in range(150 * size)}


def run_beautifulsoup(size: int) -> object:
    import bs4

    page = repeated('<div class="c{0}"><p>Text &amp; <a href="/{0}">link</a></p></div>', 100)
    return [len(bs4.BeautifulSoup(page, "html.parser").select("div > p a[href]")) for _ in range(10 * size)]


def run_tomlkit(size: int) -> object:
    import tomlkit

    text = repeated('[part{0}]\nname = "p{0}"  # note\nsizes = [1, 2.5, {0}]\nwhen = 2020-01-02\n', 30)
    return {tomlkit.dumps(tomlkit.parse(text)) for _ in range(12 * size)}


def run_jsonschema(size: int) -> object:
    import jsonschema

    fields = {"n": {"type": "integer", "maximum": 90}, "tags": {"type": "array", "items": {"pattern": "^a"}}}
    validator = jsonschema.Draft202012Validator({"type": "object", "properties": fields, "required": ["n"]})
    return [validator.is_valid({"n": number % 100, "tags": ["a", "ab"]}) for number in range(3000 * size)]


def run_marshmallow(size: int) -> object:
    from marshmallow import Schema, fields

    schema = Schema.from_dict({"n": fields.Int(), "day": fields.Date(), "tags": fields.List(fields.Str())})()
    return [schema.dump(schema.load({"n": n, "day": "2020-01-02", "tags": ["a", "b"]})) for n in range(4000 * size)]


def run_attrs(size: int) -> object:
    import attrs

    checked = attrs.field(validator=attrs.validators.instance_of(int))
    point = attrs.make_class("Point", {"x": checked, "y": attrs.field(converter=float)}, frozen=True, order=True)
    return attrs.asdict(max(attrs.evolve(point(number, 1), y=number) for number in range(50_000 * size)))


def run_packaging(size: int) -> object:
    from packaging import requirements, version

    wanted = (requirements.Requirement(f"p[a]>={n % 9}.2,!=3.*,<8; python_version > '3'") for n in range(1500 * size))
    return [version.Version("4.2rc1") in each.specifier for each in wanted]


def run_dateutil(size: int) -> object:
    from dateutil import parser, relativedelta

    days = (parser.parse(f"March {number % 28 + 1}, 2021 10:{number % 60:02} PM") for number in range(2000 * size))
    return [str(day + relativedelta.relativedelta(months=13, weekday=4)) for day in days]


def run_networkx(size: int) -> object:
    import networkx

    graphs = (networkx.gnm_random_graph(100, 400, seed=seed) for seed in range(5 * size))
    return [round(max(networkx.betweenness_centrality(graph).values()), 9) for graph in graphs]


def run_sortedcontainers(size: int) -> object:
    import sortedcontainers

    table, chance = sortedcontainers.SortedDict(), random.Random(1)
    for number in range(40_000 * size):
        table[chance.randrange(1 << 30)] = number
        if len(table) > 20_000:
            table.popitem(chance.randrange(len(table)))
    return table.peekitem(100)


def run_mpmath(size: int) -> object:
    import mpmath

    mpmath.mp.dps = 40
    return [mpmath.quad(lambda x, n=n: mpmath.sin(x + n) / (1 + x * x), [0, 2]) for n in range(25 * size)]


def run_simpy(size: int) -> object:
    import simpy

    world, chance = simpy.Environment(), random.Random(1)
    tills = simpy.Resource(world, 3)

    def shopper() -> Iterator[Any]:
        for _ in range(400 * size):
            with tills.request() as turn:
                yield turn
                yield world.timeout(chance.expovariate(1))

    world.run(world.all_of([world.process(shopper()) for _ in range(30)]))
    return world.now


def run_rich(size: int) -> object:
    from rich import console, table

    screen = console.Console(file=io.StringIO(), force_terminal=True, width=100, record=True)
    for _ in range(5 * size):
        grid = table.Table("Name", "Size")
        for number in range(40):
            grid.add_row(f"[bold]file[/] number {number}", str(number**3))
        screen.print(grid)
    return screen.export_text()


def run_peewee(size: int) -> object:
    import peewee

    database = peewee.SqliteDatabase(":memory:")
    row: Any = type("Row", (peewee.Model,), {"name": peewee.TextField(), "size": peewee.IntegerField(index=True)})
    row.bind(database)
    row.create_table()
    return [row.get(row.size == row.create(name="a", size=number).size).id for number in range(500 * size)]


def run_more_itertools(size: int) -> object:
    import more_itertools

    windows = more_itertools.windowed(more_itertools.unique_justseen(n // 2 for n in range(200_000 * size)), 3)
    return sum(map(len, more_itertools.chunked(more_itertools.collapse(windows, levels=1), 7)))


PROGRAMS: dict[str, Callable[[int], object]] = {
    name.removeprefix("run_"): program for name, program in globals().copy().items() if name.startswith("run_")
}

if __name__ == "__main__":
    print(hashlib.sha256(repr(PROGRAMS[sys.argv[1]](int(sys.argv[2]))).encode()).hexdigest())
