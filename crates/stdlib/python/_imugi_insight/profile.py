"""Adds up the sampler's tree by function and by line."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

    import _imugi

KINDS = ["interpreted", "native", "builtin", "collector"]
NO_FRAME = "(loading and shutdown)"


class Cost:
    def __init__(self, nanoseconds: tuple[int, ...] = (0, 0, 0, 0), allocated: int = 0) -> None:
        self.nanoseconds, self.allocated = nanoseconds, allocated

    @property
    def seconds(self) -> float:
        return sum(self.nanoseconds) / 1e9

    def add(self, other: Cost) -> None:
        own, more = self.nanoseconds, other.nanoseconds
        self.nanoseconds = (own[0] + more[0], own[1] + more[1], own[2] + more[2], own[3] + more[3])
        self.allocated += other.allocated


class Entry:
    """A function, or one of its lines. Its total includes what it calls. It is inlined if any of its samples was."""

    def __init__(self, code: CodeType | None, line: int) -> None:
        self.code, self.line, self.own, self.total, self.is_inlined = code, line, Cost(), Cost(), False

    @property
    def name(self) -> str:
        return self.code.co_qualname if self.code else NO_FRAME

    @property
    def file(self) -> str:
        return self.code.co_filename if self.code else ""


class Node(Entry):
    """A line that was reached in one way. A thread has no code and no parent."""

    def __init__(self, sample: _imugi.SampleNode, parent: Node | None) -> None:
        self.code, self.line, _ = sample["site"] or (None, 0, 0)
        nanoseconds, allocated = sample["weights"][:-1], sample["weights"][-1]
        self.own, self.total = Cost(nanoseconds, allocated), Cost(nanoseconds, allocated)
        self.is_inlined, self.is_sampled = sample["is_inlined"], any(sample["weights"])
        # Its size counts itself and the nodes below it.
        self.parent, self.thread, self.size = parent, sample["thread"], 1
        self.children: list[Node] = []


def add_up(walk: list[Node], *, by_line: bool) -> list[Entry]:
    """The most time first. Each node is followed by those below it. What is on a stack twice is totalled once."""
    entries: dict[tuple[int, int], Entry] = {}
    counted_until: dict[Entry, int] = {}
    for index, node in enumerate(walk):
        code = node.code
        line = node.line if by_line or not code else code.co_firstlineno
        entry = entries.get(key := (id(code), line)) or entries.setdefault(key, Entry(code, line))
        entry.is_inlined |= node.is_inlined
        if node.is_sampled:
            entry.own.add(node.own)
        if index >= counted_until.get(entry, 0):
            entry.total.add(node.total if code else node.own)
            counted_until[entry] = index + node.size
    return sorted(entries.values(), key=lambda it: (sum(it.own.nanoseconds), sum(it.total.nanoseconds)), reverse=True)


class Profile:
    def __init__(self, samples: _imugi.Samples) -> None:
        self.elapsed, self.compile_time, self.count = samples["elapsed"], samples["compile_time"], samples["count"]
        self.thread_names = samples["threads"]
        self.nodes: list[Node] = []
        for each in samples["nodes"]:
            parent = None if each["parent"] is None else self.nodes[each["parent"]]
            node = Node(each, parent)
            self.nodes.append(node)
            if parent:
                parent.children.append(node)
        self.total = Cost()
        for node in reversed(self.nodes):
            (node.parent.total if node.parent else self.total).add(node.total)
            if node.parent:
                node.parent.size += node.size
        self.threads = [node for node in self.nodes if not node.parent]
        walk, pending = [], self.threads.copy()
        while pending:
            walk.append(pending.pop())
            pending += walk[-1].children
        self.functions, self.lines = add_up(walk, by_line=False), add_up(walk, by_line=True)

    def share(self, cost: Cost) -> float:
        return cost.seconds / (self.total.seconds or 1)
