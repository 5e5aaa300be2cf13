"""What installers recorded: which distribution a package came in, and what else that needs."""

import csv
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


class Distribution:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.name = normalized(folder.stem.partition("-")[0])
        self.recorded = [row[0] for row in csv.reader(self.lines("RECORD")) if row]
        names = {path.partition("/")[0] for path in self.recorded if path.endswith((".py", ".so"))}
        self.installed = {name.partition(".")[0] for name in names if not name.endswith(".libs")} - {""}
        """The top-level modules and packages that it put beside its record."""

    def lines(self, name: Path | str) -> list[str]:
        path = self.folder / name
        return path.read_text("utf-8", "surrogateescape").splitlines() if path.is_file() else []

    @cached_property
    def is_editable(self) -> bool:
        return self.folder.suffix == ".egg-info" or '"editable": true' in "".join(self.lines("direct_url.json"))

    def has_installed(self, name: str, parent: Path) -> bool:
        return name in self.installed and parent == self.folder.parent

    def describes(self, name: str, parent: Path) -> bool:
        """Whether a top-level module in a folder belongs to it."""
        if self.has_installed(name, parent):
            return True
        if not self.is_editable:
            return False
        added = (self.lines(self.folder.parent / path) for path in self.recorded if path.endswith(".pth"))
        return name in (self.name, *self.lines("top_level.txt")) or any(str(parent) in lines for lines in added)

    def requirements(self) -> Iterator[str]:
        """The distributions that it needs without any extra."""
        for line in self.lines("METADATA"):
            if not line:
                break
            if (match := re.match(r"Requires-Dist:\s*([\w.-]+)", line)) and not re.search(r";.*\bextra\b", line):
                yield normalized(match[1])


def find_distributions(search_path: list[str]) -> dict[str, Distribution]:
    folders = (folder for entry in reversed(search_path) for folder in sorted(Path(entry).glob("*.*-info")))
    found = (Distribution(folder) for folder in folders if folder.suffix in (".dist-info", ".egg-info"))
    return {distribution.name: distribution for distribution in found}
