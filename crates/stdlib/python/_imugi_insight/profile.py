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
        code, line, _ = sample["site"] or (None, 0, 0)
        super().__init__(code, line)
        self.own, self.is_inlined = Cost(sample["weights"][:-1], sample["weights"][-1]), sample["is_inlined"]
        self.parent, self.thread = parent, sample["thread"]
        self.children: list[Node] = []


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
            node.total.add(node.own)
            (node.parent.total if node.parent else self.total).add(node.total)
        self.threads = [node for node in self.nodes if not node.parent]
        self.functions, self.lines = self.add_up(by_line=False), self.add_up(by_line=True)

    def add_up(self, *, by_line: bool) -> list[Entry]:
        """The most time first. What is on a stack twice counts once towards its total."""
        entries: dict[tuple[int, int], Entry] = {}
        active: dict[tuple[int, int], int] = {}
        pending: list[tuple[Node, bool]] = [(thread, True) for thread in self.threads]
        while pending:
            node, is_entering = pending.pop()
            line = node.line if by_line or not node.code else node.code.co_firstlineno
            key = (id(node.code), line)
            active[key] = active.get(key, 0) + (1 if is_entering else -1)
            if is_entering:
                entry = entries.get(key) or entries.setdefault(key, Entry(node.code, line))
                entry.own.add(node.own)
                entry.is_inlined |= node.is_inlined
                if active[key] == 1:
                    entry.total.add(node.total if node.code else node.own)
                pending += [(node, False), *((child, True) for child in node.children)]
        return sorted(entries.values(), key=lambda entry: (entry.own.seconds, entry.total.seconds), reverse=True)

    def share(self, cost: Cost) -> float:
        return cost.seconds / (self.total.seconds or 1)
