"""What the JIT has done with one function."""

from collections import defaultdict
from dataclasses import dataclass
from types import CodeType
from typing import Literal

import _imugi

from . import units, words
from .source import quote

type Level = Literal["interpreted", "inlined", "compiled"]

VISITS = {"call": "call", "loop": "iteration", "resume": "resumption"}


@dataclass(frozen=True)
class Counters:
    calls: int
    iterations: int
    """The jumps back to the start of any of its loops."""
    compilations: int
    deoptimisations: int
    code_bytes: int
    """The size of its present machine code."""


@dataclass
class Event:
    seconds: float
    line: int
    kind: Literal["compiled", "inlined", "refused", "deoptimised", "discarded"]
    text: str
    count: int = 1

    def __str__(self) -> str:
        return f"line {self.line}: {self.text}" + (f" ({self.count:,} times)" if self.count > 1 else "")


@dataclass
class Outcome:
    """What became of a call, an attribute or an operator."""

    line: int
    expression: str
    kind: str
    text: str


class History:
    def __init__(self, code: CodeType) -> None:
        self.code = code
        self.entry_points = _imugi.entry_points(code)
        self.compilations = sorted(_imugi.compilations(code), key=lambda each: each["attempt"]["at"])
        self.own = [each for each in self.compilations if self.is_own(each)]
        self.exits = [record for each in self.compilations for record in each["exits"] if record["site"][0] is code]

    def is_own(self, compilation: _imugi.Compilation) -> bool:
        return compilation["attempt"]["site"][0] is self.code

    def level(self) -> Level:
        if any(not each["discard"] for each in self.own):
            return "compiled"
        return "inlined" if any(not each["discard"] for each in self.compilations) else "interpreted"

    def counters(self) -> Counters:
        return Counters(
            calls=sum(entry["visits"] for entry in self.entry_points if entry["kind"] == "call"),
            iterations=sum(entry["visits"] for entry in self.entry_points if entry["kind"] == "loop"),
            compilations=len(self.own),
            deoptimisations=sum(record["count"] for record in self.exits),
            code_bytes=sum(each["size"] for each in self.own if not each["discard"]),
        )

    def by_relevance(self) -> list[_imugi.Compilation]:
        """Those in use come first, the function's own before its callers', and then the latest."""
        return sorted(
            self.compilations, key=lambda it: (bool(it["discard"]), not self.is_own(it), -it["attempt"]["at"])
        )

    def title(self, compilation: _imugi.Compilation) -> str:
        attempt = compilation["attempt"]
        code, line, _ = attempt["site"]
        start = {"call": "the start", "loop": f"the loop at line {line}", "resume": f"the yield at line {line}"}
        return f"from {start[attempt['kind']]}" + ("" if code is self.code else f" of `{code.co_qualname}`")

    def events(self) -> list[Event]:
        events = [event for compilation in self.compilations for event in self.events_of(compilation)]
        for refusal in _imugi.refusals(self.code):
            attempt = refusal["attempt"]
            events.append(Event(attempt["at"], attempt["site"][1], "refused", f"not compiled: {refusal['problem']}"))
        return sorted(events, key=lambda event: event.seconds)

    def events_of(self, compilation: _imugi.Compilation) -> list[Event]:
        attempt, discard, is_own = compilation["attempt"], compilation["discard"], self.is_own(compilation)
        line, title = attempt["site"][1] if is_own else self.code.co_firstlineno, self.title(compilation)
        if is_own:
            inlined = sorted({f"`{each['target']}`" for each in compilation["decisions"] if each["kind"] == "inlined"})
            text = (
                f"compiled {title} after {units.count(attempt['visits'], VISITS[attempt['kind']])}"
                f" ({units.size(compilation['size'])} in {units.duration(compilation['seconds'])})"
            )
            events = [Event(attempt["at"], line, "compiled", text + f", inlining {', '.join(inlined)}" * bool(inlined))]
        else:
            events = [Event(attempt["at"], line, "inlined", f"inlined in the code compiled {title}")]
        # A loop's first iteration has guards of its own, which fail for the same reasons as the others'.
        causes: dict[tuple[int, str, str, str], Event] = {}
        for record in sorted(compilation["exits"], key=lambda record: record["at"]):
            code, place, offset = record["site"]
            if code is not self.code and not is_own:
                continue
            text = words.exit_cause(record)
            if code is not self.code:
                place, text = line, f"in the inlined `{code.co_qualname}`, at its line {place}, {text}"
            event = Event(record["at"], place, "deoptimised", text, 0)
            culprit = words.name_of(record["culprit"]) if record["culprit"] else ""
            causes.setdefault((offset, code.co_qualname, record["reason"], culprit), event).count += record["count"]
        events += causes.values()
        if discard:
            cause = words.discard_cause(discard, self.code.co_filename)
            events.append(Event(discard["at"], line, "discarded", f"discarded the code {title}: {cause}"))
        return events

    def outcomes(self) -> list[Outcome]:
        """Each instruction's, in the most relevant compilation that has it."""
        chosen: dict[tuple[int, int, str], list[_imugi.Decision]] = {}
        for compilation in reversed(self.by_relevance()):
            decisions = defaultdict(list)
            for decision in compilation["decisions"]:
                code, line, offset = decision["site"]
                if code is self.code:
                    decisions[line, offset, decision["operation"]].append(decision)
            chosen |= decisions
        return [
            Outcome(line, quote(site[0]["site"]) or operation, *outcome)
            for (line, _, operation), site in sorted(chosen.items(), key=lambda item: item[0])
            if (outcome := words.site_outcome(site))
        ]
