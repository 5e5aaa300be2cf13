"""Makes the reports that the command line asks for.

The time that `--profile` takes here counts against it, so that path imports next to nothing.
"""

import os
import sys

import _imugi

from . import profile_text, source
from .profile import Profile
from .terminal import Page

STANDARD_ERROR = 2
# The most that is shown of a function: rows in a stage, unless it was asked for by name, and compilations in a file.
MOST_ROWS = 120
MOST_VERSIONS = 8


def program_name() -> str:
    name = source.short_path(sys.argv[0]) if sys.argv and isinstance(sys.argv[0], str) else ""
    return {"": "standard input", "-": "standard input", "-c": "the command"}.get(name, name)


def compose(request: _imugi.Request, page: Page) -> None:
    name, path, profile = request["explain"], request["report"], Profile(_imugi.samples())
    explanations, messages = None, []
    if name is not None:
        from . import choice, explanation_text, stages

        codes = choice.named(name) if name else choice.hottest(profile)
        explanations = [stages.explain(code, MOST_VERSIONS if path else 1) for code in codes]
        for explanation in explanations:
            explanation_text.write(page, explanation, None if name else MOST_ROWS)
        if not codes:
            messages.append(choice.unknown_name(name) if name else "no code ran")
    if request["profile"]:
        profile_text.write(page, profile, program_name())
    if path:
        from . import files

        try:
            files.write(path, program_name(), profile if request["profile"] else None, explanations)
            messages.append(f"wrote {source.short_path(path)}")
        except OSError as error:
            messages.append(f"can't write the report {path!r}: {error.strerror}")
    page.add()
    for message in messages:
        page.add(f"imugi: {message}")


def wants_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or os.isatty(STANDARD_ERROR) and os.environ.get("TERM") != "dumb"


def report(request: _imugi.Request) -> None:
    page = Page(has_colour=wants_colour())
    compose(request, page)
    # The program may have replaced or closed `sys.stderr`.
    encoding = getattr(sys.__stderr__, "encoding", "utf-8")
    try:
        with open(STANDARD_ERROR, "w", encoding=encoding, errors="backslashreplace", closefd=False) as stream:
            stream.write(f"\n{page.text()}\n")
    except OSError:
        return
