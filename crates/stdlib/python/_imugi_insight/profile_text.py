"""Lays out a profile as text."""

from . import source, units
from .profile import KINDS, Entry, Profile
from .terminal import WIDEST_COLUMN, Page
from .units import percentage

TABLE_ROWS = 12
# A smaller share is not worth a row.
NEGLIGIBLE = 0.005
# Nor is what one or two samples of memory stand for.
FEW_BYTES = 512 << 10


def summary(profile: Profile) -> str:
    return (
        f"{units.duration(profile.total.seconds)} of processor time in {units.duration(profile.elapsed)}"
        f" ({units.count(profile.count, 'sample')}); {units.size(profile.total.allocated)} allocated;"
        f" the JIT compiled for {units.duration(profile.compile_time)}"
    )


def location(entry: Entry) -> str:
    return f"{source.short_path(entry.file)}:{entry.line}" if entry.code else ""


def is_main_caller(profile: Profile, entry: Entry) -> bool:
    return profile.share(entry.total) >= 0.1 and entry.code is not None and not source.is_library(entry.code)


def table(page: Page, profile: Profile, title: str, entries: list[Entry], *, by_line: bool) -> None:
    if not entries:
        return
    page.heading(title)
    kinds = [(kind, f"{kind:>{len(kind) + 1}}") for kind in KINDS]
    page.add(("faint", f"{'own':>7}{'total':>7} "), *kinds, ("faint", f"{'memory':>9}"))
    labels = [location(entry) if by_line else entry.name + " (inlined)" * entry.is_inlined for entry in entries]
    width = min(max(map(len, labels)), WIDEST_COLUMN)
    for entry, label in zip(entries, labels, strict=True):
        own, total = (percentage(profile.share(cost)) for cost in [entry.own, entry.total])
        shares = [
            (kind, f"{percentage(nanoseconds / 1e9 / (profile.total.seconds or 1)):>{len(kind) + 1}}")
            for kind, nanoseconds in zip(KINDS, entry.own.nanoseconds, strict=True)
        ]
        memory = units.size(entry.own.allocated) if entry.own.allocated else "-"
        detail = source.line_of(entry.code, entry.line).strip()[:80] if by_line and entry.code else location(entry)
        page.add(
            ("heading", f"{own:>7}"), f"{total:>7} ", *shares, f"{memory:>9}  {label:<{width}}  ", ("note", detail)
        )


def write(page: Page, profile: Profile, title: str) -> None:
    page.heading(f"Profile of {title}", "title")
    page.add(summary(profile))
    total = sum(profile.total.nanoseconds) or 1
    shares = zip(KINDS, profile.total.nanoseconds, strict=True)
    page.add(*((kind, f"{kind} {nanoseconds / total:.1%}   ") for kind, nanoseconds in shares))
    lines = [entry for entry in profile.lines if entry.code]
    for name, entries in [("function", profile.functions), ("line", lines)]:
        timed = [it for it in entries if any(it.total.nanoseconds)]
        # A caller with little time of its own still shows how the time was reached.
        costly = [it for it in timed if profile.share(it.own) >= NEGLIGIBLE or is_main_caller(profile, it)]
        table(page, profile, f"Time by {name}", costly[:TABLE_ROWS], by_line=name == "line")
    hungry = [entry for entry in lines if entry.own.allocated > max(NEGLIGIBLE * profile.total.allocated, FEW_BYTES)]
    hungry.sort(key=lambda entry: entry.own.allocated, reverse=True)
    table(page, profile, "Memory by line", hungry[: TABLE_ROWS // 2], by_line=True)
    if len(profile.threads) > 1:
        page.heading("Threads")
        for thread in sorted(profile.threads, key=lambda thread: thread.total.seconds, reverse=True)[:TABLE_ROWS]:
            share, memory = percentage(profile.share(thread.total)), units.size(thread.total.allocated)
            page.add(("heading", f"{share:>7}"), f"{memory:>9}  {profile.thread_names[thread.thread]}")
