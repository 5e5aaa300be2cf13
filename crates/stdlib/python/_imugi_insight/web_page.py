"""Lays out reports as one page that needs nothing else. All of a program's text goes through `escape`."""

import base64
import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from html import escape

from . import explanation_text, flame, profile_text, source, units
from .profile import KINDS, Cost, Entry, Profile
from .rows import Row
from .stages import TITLES, Explanation

TABLE_ROWS = 25
MOST_FILES = 12
# A longer file shows only the lines around those that have samples.
LONGEST_WHOLE_FILE = 300
CONTEXT = 3


def asset(name: str) -> str:
    """The library's files may exist only inside the executable."""
    data: bytes = __loader__.get_data(os.path.join(os.path.dirname(__file__), name))  # type: ignore[name-defined]
    return data.decode()


def prose(text: str) -> str:
    return re.sub("`([^`]*)`", r"<code>\1</code>", escape(text))


def table(name: str, headings: list[str], rows: Iterable[str]) -> str:
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    return f'<div class="scroll"><table class="{name}"><thead><tr>{head}</tr></thead>{"".join(rows)}</table></div>'


def bar(cost: Cost, whole: float) -> str:
    parts = (
        f'<i class="{kind}" style="width:{part / 1e9 / (whole or 1):.2%}" title="{kind} {units.duration(part / 1e9)}"></i>'
        for kind, part in zip(KINDS, cost.nanoseconds, strict=True)
        if part
    )
    return f'<div class="bar">{"".join(parts)}</div>'


def cost_cells(profile: Profile, entry: Entry | None, longest: float) -> str:
    own, total = (entry.own, entry.total) if entry else (Cost(), Cost())
    shares = [f"{profile.share(cost):.1%}" if cost.seconds else "" for cost in [own, total]]
    memory = units.size(own.allocated) if own.allocated else ""
    numbers = "".join(f'<td class="number">{text}</td>' for text in [*shares, memory])
    return f"{numbers}<td>{bar(own, longest) if own.seconds else ''}</td>"


def importance(profile: Profile, entries: list[Entry]) -> float:
    return sum(profile.share(it.own) + it.own.allocated / (profile.total.allocated or 1) / 4 for it in entries)


def heat_map(profile: Profile, entries: list[Entry], longest: float) -> str:
    by_line: dict[int, Entry] = {}
    for entry in entries:
        merged = by_line.setdefault(entry.line, Entry(entry.code, entry.line))
        merged.own.add(entry.own)
        # A lambda or a generator expression is usually called from its own line.
        merged.total = max(merged.total, entry.total, merged.own, key=lambda cost: cost.seconds)
    lines = max((source.lines_of(entry.code) for entry in entries if entry.code), key=len)
    shown = {near for line in by_line for near in range(max(line - CONTEXT, 1), min(line + CONTEXT, len(lines)) + 1)}
    numbers = range(1, len(lines) + 1) if len(lines) <= LONGEST_WHOLE_FILE else shown
    rows, previous = [], 0
    for number in sorted({*numbers, *by_line}):
        found = by_line.get(number)
        heat = min(found.own.seconds / (longest or 1), 1) if found else 0
        rows.append(
            f'<tr class="{"gap" if number > previous + 1 else ""}">{cost_cells(profile, found, longest)}'
            f'<td class="number faint">{number}</td><td class="source" style="--heat:{heat**0.5:.2f}">'
            f"{escape(''.join(lines[number - 1 : number]).rstrip())}</td></tr>"
        )
        previous = number
    return table("heat", ["Own", "Total", "Memory", "", "Line", ""], rows)


def profile_sections(profile: Profile) -> Iterator[str]:
    total = profile.total
    legend = "".join(
        f'<span><i class="{kind}"></i>{kind} {part / 1e9 / (total.seconds or 1):.1%}</span>'
        for kind, part in zip(KINDS, total.nanoseconds, strict=True)
    )
    yield f'<section id="profile"><h2>Profile</h2><p>{profile_text.summary(profile)}</p>'
    yield f'{bar(total, total.seconds)}<p class="legend">{legend}</p><h3>Flame graph</h3>'
    yield flame.graph(profile, lambda cost: cost.seconds, units.duration)
    yield "<details><summary>Flame graph of allocated memory</summary>"
    yield flame.graph(profile, lambda cost: cost.allocated, units.size) + "</details><h3>Functions</h3>"
    functions = sorted(profile.functions, key=lambda entry: importance(profile, [entry]), reverse=True)[:TABLE_ROWS]
    functions = [it for it in functions if importance(profile, [it]) > 0.001 or profile.share(it.total) > 0.1]
    longest = max((entry.own.seconds for entry in functions), default=0)
    rows = (
        f"<tr>{cost_cells(profile, entry, longest)}<td><code>{escape(entry.name)}</code>"
        f'{" (inlined)" * entry.is_inlined}</td><td class="faint">{escape(profile_text.location(entry))}</td></tr>'
        for entry in functions
    )
    yield table("heat", ["Own", "Total", "Memory", "", "Function", ""], rows) + "<h3>Source heat map</h3>"
    files = defaultdict(list)
    for entry in profile.lines:
        if entry.code:
            files[entry.file].append(entry)
    longest = max((entries[0].own.seconds for entries in files.values()), default=0)
    for file, entries in sorted(files.items(), key=lambda item: -importance(profile, item[1]))[:MOST_FILES]:
        share = sum(profile.share(entry.own) for entry in entries)
        is_open = share >= 0.1 or any(profile_text.is_main_caller(profile, entry) for entry in entries)
        if not is_open and importance(profile, entries) < profile_text.NEGLIGIBLE:
            continue
        yield f"<details{' open' * is_open}><summary>{escape(source.short_path(file))}: {share:.1%}</summary>"
        yield heat_map(profile, entries, longest) + "</details>"
    yield "</section>"


def pane(name: str, rows: list[Row], version: int | None = None) -> str:
    shown = []
    for row in rows:
        note = "; ".join(filter(None, [row.inside and f"in {row.inside}", row.note]))
        shown.append(
            f'<div class="{row.kind}" data-line="{row.line or ""}"><b>{row.line or ""}</b>{escape(row.text)}'
            f"{f'<em>{escape(note)}</em>' if note else ''}</div>"
        )
    switch = "" if version is None else f' data-version="{version}"' + " hidden" * (version > 0)
    body = "".join(shown) or '<p class="faint">None</p>'
    return f'<div class="pane {name}"{switch}><h4>{TITLES[name]}</h4><div class="rows"><div>{body}</div></div></div>'


def explanation_sections(number: int, explanation: Explanation) -> Iterator[str]:
    place = escape(f"{source.short_path(explanation.file)}:{explanation.line}")
    yield f'<section id="function-{number}"><h2><code>{escape(explanation.name)}</code> <small>{place}</small></h2>'
    yield f"<p>{explanation_text.summary(explanation)}</p><h3>History</h3>"
    events = [
        f'<tr data-line="{event.line}"><td class="number faint">{units.duration(event.seconds)}</td>'
        f'<td><span class="tag {event.kind}">{event.kind}</span></td><td>{prose(str(event))}</td></tr>'
        for event in explanation.history
    ]
    yield table("events", [], events) if events else f"<p>{explanation_text.why_interpreted(explanation)}</p>"
    if explanation.outcomes:
        outcomes = (
            f'<tr data-line="{each.line}"><td class="number faint">line {each.line}</td>'
            f'<td><span class="tag {each.kind}">{each.kind}</span></td>'
            f"<td>{prose(each.expression)}</td><td>{prose(each.text)}</td></tr>"
            for each in explanation.outcomes
        )
        yield "<h3>Calls and look-ups in compiled code</h3>" + table("events", [], outcomes)
    yield "<h3>Stages</h3><p>Click a row to follow its line through every stage. "
    if explanation.versions:
        yield '<span class="guard">Guards</span> leave for the interpreter, and <span class="slow">slow paths</span> '
        yield "come back. <label>Code compiled <select>"
        for version in explanation.versions:
            yield f"<option>{escape(version.title.replace('`', ''))}{'' if version.is_in_use else ' (discarded)'}</option>"
        yield "</select></label>"
    yield '</p><div class="stages">'
    yield from (pane(name, rows) for name, rows in explanation.stages.items())
    for index, version in enumerate(explanation.versions):
        yield from (pane(name, rows, index) for name, rows in version.stages.items())
    yield "</div></section>"


def page(title: str, profile: Profile | None, explanations: list[Explanation]) -> str:
    script = asset("report.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    links = ['<a href="#profile">Profile</a>'] if profile else []
    links += [f'<a href="#function-{number}">{escape(it.name)}</a>' for number, it in enumerate(explanations)]
    sections = [*profile_sections(profile)] if profile else []
    for number, explanation in enumerate(explanations):
        sections += explanation_sections(number, explanation)
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'">
<title>{escape(title)} - Imugi</title>
<style>{asset("report.css")}</style>
<header><h1>{escape(title)}</h1><nav>{"".join(links)}</nav></header>
<main>{"".join(sections) or "<p>No function matched.</p>"}</main>
<script>{script}</script>
</html>
"""
