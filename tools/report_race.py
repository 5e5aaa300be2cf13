"""Prints the table in docs/performance.md, and draws docs/performance.svg, from the race's figures.

    tools/yardstick/race target/release/imugi --json race.json
    python3 tools/report_race.py race.json
"""

import csv
import json
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

ROOT = Path(__file__).resolve().parent.parent
GROUPS = {"core": "Core", "library": "Library", "apps": "Applications"}
ROW_HEIGHT, LEFT, DOUBLING, WIDTH = 13, 160, 76, 790
TICKS = [0.25, 0.5, 1, 2, 4, 8, 16, 32, 64]
IMUGI, PYPY = "#0b6bcb", "#d9770b"


@dataclass
class Row:
    name: str
    seconds: float
    megabytes: int
    against_cpython: float
    against_pypy: float

    def ratios(self) -> list[float]:
        return [self.against_cpython, self.against_pypy, min(self.against_cpython, self.against_pypy)]


def read_groups(path: Path) -> dict[str, list[Row]]:
    timings = json.loads(path.read_text())["workloads"]
    groups: dict[str, list[Row]] = {title: [] for title in GROUPS.values()}
    for work in csv.DictReader((ROOT / "tools/yardstick/workloads.tsv").read_text().splitlines(), delimiter="\t"):
        ours, *peers = (timings[work["name"]][runtime] for runtime in ("ours", "cpython3.14", "pypy"))
        ratios = (peer["whole"] / ours["whole"] for peer in peers)
        groups[GROUPS[work["group"]]].append(Row(work["name"], ours["whole"], ours["memory"] // 1024, *ratios))
    return {title: sorted(rows, key=lambda row: -row.against_cpython) for title, rows in groups.items()}


def table(groups: dict[str, list[Row]]) -> Iterator[str]:
    def means(title: str, rows: list[Row]) -> str:
        columns = zip(*(row.ratios() for row in rows), strict=True)
        return f"| **{title}** | | |" + "".join(f" **{geometric_mean(column):.2f}** |" for column in columns)

    yield "| Workload | Seconds | Peak MB | Against CPython | Against PyPy | Against the faster |"
    yield "|---|--:|--:|--:|--:|--:|"
    yield means("All", [row for rows in groups.values() for row in rows])
    for title, rows in groups.items():
        yield means(title, rows)
        for row in rows:
            yield f"| {row.name} | {row.seconds:.2f} | {row.megabytes} |" + "".join(f" {r:.2f} |" for r in row.ratios())


def chart(groups: dict[str, list[Row]]) -> Iterator[str]:
    def across(ratio: float) -> int:
        return round(LEFT + DOUBLING * (2 + math.log2(ratio)))

    height = ROW_HEIGHT * (sum(len(rows) + 2 for rows in groups.values()) + 4)
    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="11">'
    yield '<rect width="100%" height="100%" fill="white"/>'
    yield f'<text x="{LEFT}" y="18" font-size="13">Speed against CPython 3.14:'
    yield f'<tspan fill="{IMUGI}">● Imugi</tspan> <tspan fill="{PYPY}">○ PyPy</tspan></text>'
    for tick in TICKS:
        yield f'<path d="M{across(tick)} 44V{height - 8}" stroke="{"#555" if tick == 1 else "#ddd"}"/>'
        yield f'<text x="{across(tick)}" y="38" text-anchor="middle">{tick}×</text>'
    y = 2 * ROW_HEIGHT
    for title, rows in groups.items():
        y += 2 * ROW_HEIGHT
        yield f'<text x="{LEFT - 8}" y="{y + 4}" text-anchor="end" font-weight="bold">{title}</text>'
        for row in rows:
            y += ROW_HEIGHT
            ours, theirs = across(row.against_cpython), across(row.against_cpython / row.against_pypy)
            yield (
                f'<text x="{LEFT - 8}" y="{y + 4}" text-anchor="end">{row.name}</text>'
                f'<path d="M{ours} {y}H{theirs}" stroke="#aaa"/>'
                f'<circle cx="{theirs}" cy="{y}" r="3.5" fill="white" stroke="{PYPY}"/>'
                f'<circle cx="{ours}" cy="{y}" r="4" fill="{IMUGI}"/>'
            )
    yield "</svg>"


if __name__ == "__main__":
    figures = read_groups(Path(sys.argv[1]))
    (ROOT / "docs/performance.svg").write_text("\n".join(chart(figures)) + "\n", encoding="utf-8")
    print(*table(figures), sep="\n")
