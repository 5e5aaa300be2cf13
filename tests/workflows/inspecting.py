"""The `imugi` module, and the guide's examples."""

import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import imugi


def square(number):
    return number * number


def add_squares(count):
    total = 0
    for number in range(count):
        total += square(number)
    return total


def test_levels_counters_and_listings():
    assert (imugi.level(add_squares), imugi.counters(add_squares)) == ("interpreted", imugi.Counters(0, 0, 0, 0, 0))
    assert imugi.listing(add_squares, "machine") == "" and "FOR_ITER" in imugi.listing(add_squares, "bytecode")
    rounds = 0
    while imugi.level(add_squares) != "compiled" or rounds < 20:
        add_squares(1000)
        rounds += 1
    counters = imugi.counters(add_squares)
    assert (counters.calls, counters.iterations) == (rounds, 1000 * rounds) and counters.code_bytes > 0
    assert imugi.counters(square).calls == 1000 * rounds and imugi.level(square) != "interpreted"
    assert "imul" in imugi.listing(square, "machine") and "Mul" in imugi.listing(add_squares, "ir")
    assert "inlining `square`" in imugi.history(add_squares)[0] and "Syntax tree" in imugi.explain(add_squares)
    for wrong, error in [(lambda: imugi.level(len), TypeError), (lambda: imugi.listing(square, "asm"), ValueError)]:
        try:
            wrong()
        except error:
            continue
        raise AssertionError(error)


def boxes(picture):
    groups = ElementTree.fromstring(picture).findall("{*}g")
    return [[text.text for text in group.findall("{*}text")] for group in groups]


def test_the_object_graph():
    class Link:
        def __repr__(self):
            raise AssertionError

    row = [7, "<&\0>" + str(7)]
    grid, link = [row, row], Link()
    link.next = link
    assert boxes(imugi.object_graph()) == [
        ["names", "row", "grid", "link"],
        ["list of 2", f"{sys.getsizeof(row)} B, 3 references", "[0] = 7 (int)", "[1]"],
        ["list of 2", f"{sys.getsizeof(grid)} B, 1 reference", "[0]", "[1]"],
        ["Link", f"{sys.getsizeof(link)} B, 2 references", ".next"],
        [r"str '<&\x00>7'", f"{sys.getsizeof(row[1])} B, 1 reference"],
    ]
    assert imugi.object_graph().count('class="edge"') == 7
    chain = None
    for _ in range(10_000):
        chain = [chain, *range(100)]
    assert len(boxes(imugi.object_graph(chain=chain))) == 61


def test_the_guide():
    def run(name, *arguments):
        path = Path(__file__).parents[2] / "examples/guide" / name
        return subprocess.run([sys.executable, path, *arguments], capture_output=True, text=True, check=True).stdout

    assert run("total.py") == "195999989000000.0\n"
    assert run("sum_or_loop.py", "1000").count(" ns ") == run("rows_or_columns.py", "20").count(" ns ") == 2
    with tempfile.NamedTemporaryFile("r") as picture:
        assert "'best': 9" in run("frame.py", picture.name)
        assert boxes(picture.read())[0] == ["names", "scores", "best = 9 (int)", "table"]


for name, test in list(globals().items()):
    if name.startswith("test_"):
        test()
print("done")
