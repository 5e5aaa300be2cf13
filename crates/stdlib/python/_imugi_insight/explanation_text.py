"""Lays out a function's explanation as text."""

import itertools
import sys

from . import source, units
from .rows import Row
from .stages import TITLES, Explanation
from .terminal import WIDEST_COLUMN, Page


def summary(explanation: Explanation) -> str:
    counters = explanation.counters
    counts = [(counters.calls, "call"), (counters.iterations, "loop iteration"), (counters.compilations, "compilation")]
    counts.append((counters.deoptimisations, "deoptimisation"))
    return ", ".join([explanation.level if counters.calls else "never called", *itertools.starmap(units.count, counts)])


def why_interpreted(explanation: Explanation) -> str:
    if not explanation.counters.calls:
        return "It was never called."
    if not sys._jit.is_enabled():
        return "The JIT is off, so it stayed in the interpreter, which then records few types."
    return "It stayed in the interpreter: it did not run for long enough to be compiled, or it was being traced."


def listing(page: Page, rows: list[Row], most_rows: int | None = None) -> None:
    shown, previous = rows[:most_rows], None
    width = min(max((len(row.text) for row in shown if row.note or row.inside), default=0), WIDEST_COLUMN)
    for row in shown:
        place = (row.line, row.inside)
        number, inside = (row.line or "", row.inside) if place != previous else ("", "")
        note = "; ".join(filter(None, [inside and f"in {inside}", row.note]))
        padding = " " * (width - len(row.text)) + "  " if note else ""
        style = "note" if row.kind in {"code", "label"} else row.kind
        page.add(("faint", f"{number:>5} | "), (row.kind, row.text), padding, (style, note and "; " + note))
        previous = place
    if len(rows) > len(shown):
        page.add(("faint", f"      | ... {len(rows) - len(shown):,} more rows: name the function, or use --report"))


def write(page: Page, explanation: Explanation, most_rows: int | None = None) -> None:
    page.heading(f"{explanation.name} ({source.short_path(explanation.file)}:{explanation.line})", "title")
    page.add(summary(explanation))
    for name, rows in explanation.stages.items():
        page.heading(TITLES[name])
        if rows:
            listing(page, rows, most_rows)
        else:
            page.add("  None: ", "it has not run." if name == "types" else "the source cannot be read.")
    for version in explanation.versions[:1]:
        for name, rows in version.stages.items():
            page.heading(f"{TITLES[name]}, {version.title}" + ("" if version.is_in_use else " (since discarded)"))
            # An exit's code only says which exit it is, and its guard has said why.
            listing(page, [row for row in rows if name == "ir" or row.kind != "exit"], most_rows)
    if explanation.outcomes:
        page.heading("Calls and look-ups in compiled code")
        width = max(len(outcome.expression) for outcome in explanation.outcomes)
        for each in explanation.outcomes:
            kind = (each.kind, f"{each.kind:<8}")
            page.add(("faint", f"{each.line:>5} | "), f"{each.expression:<{width}}  ", kind, " ", each.text)
    page.heading(f"History of {explanation.name}")
    for event in explanation.history:
        page.add(("faint", f"{units.duration(event.seconds):>10}  "), (event.kind, str(event)))
    if not explanation.history:
        page.add("  ", why_interpreted(explanation))
