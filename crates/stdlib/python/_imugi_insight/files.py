"""Writes what `--report` asks for."""

import dataclasses
import json

from . import speedscope, stages, web_page
from .profile import Profile


def write(path: str, title: str, profile: Profile | None, explanations: list[stages.Explanation] | None) -> None:
    if path.lower().endswith(".html"):
        text = web_page.page(title, profile, explanations or [])
    else:
        data = speedscope.document(profile, title) if profile else {}
        if explanations is not None:
            data["functions"] = [dataclasses.asdict(explanation) for explanation in explanations]
        text = json.dumps(data) + "\n"
    with open(path, "w", encoding="utf-8", errors="backslashreplace") as file:
        file.write(text)
