"""A profile in speedscope's file format, with a summary that speedscope ignores."""

from collections.abc import Iterable

from .profile import KINDS, Cost, Entry, Node, Profile


def document(profile: Profile, title: str) -> dict[str, object]:
    """A frame is one line of a function. Each thread has a profile of its time and one of its memory."""
    frames = {(id(entry.code), entry.line): number for number, entry in enumerate(profile.lines)}

    def stack(node: Node) -> list[int]:
        numbers = [frames[id(node.code), node.line]]
        while node.parent and node.parent.code:
            node = node.parent
            numbers.append(frames[id(node.code), node.line])
        return numbers[::-1]

    def sampled(name: str, unit: str, weighed: Iterable[tuple[Node, float]]) -> dict[str, object]:
        samples = [(stack(node), weight) for node, weight in weighed if weight]
        stacks, weights = [stack for stack, _ in samples], [weight for _, weight in samples]
        extent = {"startValue": 0, "endValue": sum(weights)}
        return {"type": "sampled", "name": name, "unit": unit, **extent, "samples": stacks, "weights": weights}

    by_thread: dict[int, list[Node]] = {}
    for node in profile.nodes:
        by_thread.setdefault(node.thread, []).append(node)
    threads = [(profile.thread_names[thread], nodes) for thread, nodes in sorted(by_thread.items())]
    profiles = [sampled(name, "seconds", ((it, it.own.seconds) for it in nodes)) for name, nodes in threads]
    profiles += [
        sampled(f"{name} (memory)", "bytes", ((it, it.own.allocated) for it in nodes)) for name, nodes in threads
    ]
    return {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "name": title,
        "exporter": "imugi",
        "activeProfileIndex": 0,
        "shared": {"frames": [place(entry) for entry in profile.lines]},
        "profiles": profiles,
        "summary": {
            "elapsed": profile.elapsed,
            "samples": profile.count,
            **costs(profile.total),
            "functions": [summary(entry) for entry in profile.functions],
            "lines": [summary(entry) for entry in profile.lines if entry.code],
        },
    }


def place(entry: Entry) -> dict[str, object]:
    return {"name": entry.name} | ({"file": entry.file, "line": entry.line} if entry.code else {})


def costs(cost: Cost) -> dict[str, float]:
    kinds = {kind: nanoseconds / 1e9 for kind, nanoseconds in zip(KINDS, cost.nanoseconds, strict=True)}
    return {"seconds": cost.seconds, **kinds, "bytes": cost.allocated}


def summary(entry: Entry) -> dict[str, object]:
    return {**place(entry), "inlined": entry.is_inlined, **costs(entry.own), "total": costs(entry.total)}
