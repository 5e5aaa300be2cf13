"""Draws a profile's stacks as a flame graph."""

from collections.abc import Callable, Iterator
from html import escape

from . import source
from .profile import KINDS, Cost, Node, Profile

# A narrower box could not be seen, even after zooming in a long way.
NARROWEST = 0.0005


def merged(nodes: list[Node]) -> list[list[Node]]:
    """Groups the lines of each function."""
    groups: dict[int, list[Node]] = {}
    for node in nodes:
        groups.setdefault(id(node.code) if node.code else node.thread, []).append(node)
    return list(groups.values())


def added(costs: Iterator[Cost]) -> Cost:
    total = Cost()
    for cost in costs:
        total.add(cost)
    return total


def graph(profile: Profile, weigh: Callable[[Cost], float], show: Callable[[float], str]) -> str:
    whole, boxes, deepest = weigh(profile.total) or 1, [], 0
    pending = [(profile.threads, 0.0, 0)]
    while pending:
        nodes, left, depth = pending.pop()
        groups = [(added(node.total for node in group), group) for group in merged(nodes)]
        for total, group in sorted(groups, key=lambda item: weigh(item[0]), reverse=True):
            width, first, own = weigh(total) / whole, group[0], added(node.own for node in group)
            if width < NARROWEST:
                break
            is_inlined = 2 * sum(weigh(node.total) for node in group if node.is_inlined) > weigh(total)
            name = first.name + " (inlined)" * is_inlined if first.code else profile.thread_names[first.thread]
            place = f" - {source.short_path(first.file)}:{first.code.co_firstlineno}" if first.code else ""
            detail = f"{name}{place} - {show(weigh(total))} ({width:.1%}), {show(weigh(own))} of it its own"
            kind = KINDS[own.nanoseconds.index(max(own.nanoseconds))] if own.seconds and first.code else "caller"
            boxes.append(
                f'<button class="{kind}" data-left="{left:.6f}" data-width="{width:.6f}" title="{escape(detail)}"'
                f' style="left:{left:.4%};width:{width:.4%};--depth:{depth}">{escape(name)}</button>'
            )
            pending.append(([child for node in group for child in node.children], left, depth + 1))
            left, deepest = left + width, max(deepest, depth)
    hint = "Callers are above what they call. Click a box to zoom in, and a box above it to zoom out."
    return f'<div class="flame"><div style="--depth:{deepest + 1}">{"".join(boxes)}</div><p>{hint}</p></div>'
