"""Shows how Imugi runs a function, from the runtime's own data.

Importing this starts the recording that `--explain` uses. Code that was already compiled is compiled again, and from
then on compiled code counts its calls and iterations.
"""

import sys
from collections.abc import Callable
from types import CodeType, FunctionType, MethodType
from typing import Literal

import _imugi
from _imugi_insight import explanation_text, objects, stages
from _imugi_insight.history import Counters, History, Level
from _imugi_insight.objects import Svg
from _imugi_insight.terminal import Page

__all__ = ["Counters", "Level", "Stage", "Svg", "counters", "explain", "history", "level", "listing", "object_graph"]

type Stage = Literal["source", "tokens", "ast", "code", "bytecode", "types", "ir", "machine"]
type Subject = Callable[..., object] | CodeType


def _code_of(subject: Subject) -> CodeType:
    function = subject.__func__ if isinstance(subject, MethodType | staticmethod) else subject
    if isinstance(function, FunctionType):
        return function.__code__
    if isinstance(function, CodeType):
        return function
    advice = "; pass its __wrapped__" if hasattr(subject, "__wrapped__") else ""
    raise TypeError(f"expected a Python function, a method or a code object, not {type(subject).__name__}{advice}")


def level(function: Subject) -> Level:
    """Returns "compiled" if the function has machine code, "inlined" if only its callers have, or "interpreted"."""
    return History(_code_of(function)).level()


def counters(function: Subject) -> Counters:
    """Returns how often the function has been called, has looped, has been compiled and has been deoptimised."""
    return History(_code_of(function)).counters()


def history(function: Subject) -> list[str]:
    """Returns a sentence for each thing that the JIT has done with the function, in order."""
    return [str(event) for event in History(_code_of(function)).events()]


def listing(function: Subject, stage: Stage) -> str:
    """Returns one stage of the function, with its source lines. It is empty if the function has not got that far."""
    explanation = stages.explain(_code_of(function), versions=1)
    found = explanation.stages | (explanation.versions[0].stages if explanation.versions else {})
    if stage not in stages.TITLES:
        raise ValueError(f"the stage must be one of {', '.join(stages.TITLES)}, not {stage!r}")
    page = Page()
    explanation_text.listing(page, found.get(stage, []))
    return page.text()


def explain(function: Subject) -> str:
    """Returns what `--explain` prints for the function."""
    page = Page()
    explanation_text.write(page, stages.explain(_code_of(function), versions=1))
    return page.text()


def object_graph(**names: object) -> Svg:
    """Draws what these names refer to, or else the caller's variables, with each object's type, size and count."""
    if names:
        return objects.draw(names)
    variables = sys._getframe(1).f_locals
    return objects.draw({name: variables[name] for name in variables if objects.is_data(name, variables[name])})


_imugi.keep_history()
