"""Stage 1: finds the files that a program needs.

An import brings in the whole of its top-level package, and of the distribution that installed that. Packages load
their own parts in ways that no reading of them can follow, from C as well as from Python.
"""

import os
import subprocess
import sys
from collections import deque
from functools import cached_property
from importlib.machinery import ModuleSpec, PathFinder, all_suffixes
from pathlib import Path
from subprocess import DEVNULL

import _imugi_bundle

from .console import BuildError, Console, diagnostic, shown
from .contents import Contents, File, place
from .distributions import Distribution, find_distributions, normalized
from .imports import Certainty, Import, find_imports

# Source in other forms, and what only a C compiler reads.
UNWANTED_ENDINGS = (".pyi", ".pyx", ".pxd", ".pxi", ".a", "~", ".bak", ".orig")


def is_unwanted(path: Path) -> bool:
    if path.name.startswith(".") or path.name in ("__pycache__", "direct_url.json"):
        return True
    if path.is_dir():
        return (path / "pyvenv.cfg").exists()
    # Packages that import lazily read their own stub.
    return not path.is_file() or (path.name.endswith(UNWANTED_ENDINGS) and path.name != "__init__.pyi")


class Resolver:
    def __init__(self, program: Path, excluded: list[str], console: Console) -> None:
        self.console, self.excluded = console, excluded
        self.folder = program.resolve().parent
        self.search_path = [str(self.folder), *sys.path]
        self.library = {path for path, _ in _imugi_bundle.library_files()}
        # A command such as `black` has the name of the package that it imports.
        main = File(program.name if program.suffix == ".py" else "__main__.py", program, "the program")
        self.contents = Contents(main, {main.path: main})
        self.specs: dict[str, ModuleSpec | None] = {}
        self.added: set[str | Distribution] = set()
        self.tests: dict[str, Path] = {}
        """The tests of installed packages, which are left out unless something imports them."""
        self.imports: dict[File, list[Import]] = {}
        self.pending: deque[File] = deque()
        self.errors: list[str] = []
        self.reach(main, is_required=True)

    @cached_property
    def distributions(self) -> dict[str, Distribution]:
        return find_distributions(self.search_path)

    def is_excluded(self, name: str) -> bool:
        return any(f"{name}.".startswith(f"{excluded}.") for excluded in self.excluded)

    def spec(self, name: str) -> ModuleSpec | None:
        """Asks the finders for a top-level name, as the program's own import would. Nothing is imported."""
        if name not in self.specs:
            paths = ((finder, self.search_path if finder is PathFinder else None) for finder in sys.meta_path)
            self.specs[name] = next(filter(None, (finder.find_spec(name, path) for finder, path in paths)), None)
        return self.specs[name]

    def locations(self, name: str) -> list[Path] | None:
        """A top-level module's file or a package's folders. The standard library's modules have none."""
        spec = self.spec(name) if name else None
        if spec is None:
            return None
        if spec.origin in ("built-in", "frozen"):
            return []
        paths = [Path(path).absolute() for path in spec.submodule_search_locations or filter(None, [spec.origin])]
        if any(str(path.parent) == sys._stdlib_dir for path in paths):  # type: ignore[attr-defined]
            return []
        if archive := getattr(spec.loader, "archive", None):
            raise BuildError(diagnostic("error", f"{name} is in this archive; unpack it first", archive))
        return [path for path in paths if path.exists()] or None

    def add_tree(self, origin: Path, path: str, reason: str, is_installed: bool) -> None:
        if not origin.is_dir():
            if path not in self.contents.files:
                file = self.contents.files[path] = File(path, origin, reason, is_installed)
                self.pending.append(file)
            return
        # A link may lead back to a folder above it.
        if origin.is_symlink() and any(map(origin.samefile, origin.parents)):
            return
        self.contents.folders[path] = place(path, is_installed)
        for child in sorted(origin.iterdir()):
            inner = f"{path}/{child.name}"
            name = inner.removesuffix(".py").replace("/", ".")
            if is_installed and child.name in ("tests", "conftest.py"):
                self.tests[name] = child
            elif not is_unwanted(child) and not self.is_excluded(name):
                self.add_tree(child, inner, reason, is_installed)

    def add_top_level(self, name: str, reason: str) -> None:
        if name in self.added or self.is_excluded(name):
            return
        self.added.add(name)
        for origin in self.locations(name) or []:
            owners = [owner for owner in self.distributions.values() if owner.describes(name, origin.parent)]
            is_installed = any(owner.has_installed(name, origin.parent) for owner in owners)
            self.add_tree(origin, name if origin.is_dir() else origin.name, reason, is_installed)
            for owner in owners:
                self.add_distribution(owner, reason)

    def add_distribution(self, distribution: Distribution, reason: str) -> None:
        if distribution in self.added or self.is_excluded(distribution.name):
            return
        self.added.add(distribution)
        self.add_tree(distribution.folder, distribution.folder.name, reason, is_installed=True)
        if not distribution.is_editable:
            for name in sorted(distribution.installed):
                if any(path.parent == distribution.folder.parent for path in self.locations(name) or []):
                    self.add_top_level(name, f"part of {distribution.name}")
        for name in distribution.requirements():
            if required := self.distributions.get(name):
                self.add_distribution(required, f"required by {distribution.name}")

    def reach(self, file: File, is_required: bool) -> None:
        if is_required and not file.is_required:
            file.is_required = True
            self.pending.append(file)
        file.is_imported = True

    def find(self, name: str, reason: str, is_required: bool) -> bool:
        """Marks one module of a package that has been added, and returns whether there is one."""
        path = name.replace(".", "/")
        if origin := self.tests.pop(name, None):
            self.add_tree(origin, path + origin.suffix, reason, is_installed=True)
        for stem in f"{path}/__init__", path:
            for suffix in all_suffixes():
                if file := self.contents.files.get(stem + suffix):
                    self.reach(file, is_required)
                    return True
        return path in self.contents.folders

    def add_module(self, name: str, reason: str, is_required: bool) -> bool:
        """Adds a module with its package, and returns whether there is one."""
        parts = name.split(".")
        if (locations := self.locations(parts[0])) is None:
            return False
        if not locations:
            path = "/".join(parts)
            return len(parts) == 1 or name in sys.modules or bool({f"{path}.py", f"{path}/__init__.py"} & self.library)
        self.add_top_level(parts[0], reason)
        return all(self.find(".".join(parts[: count + 1]), reason, is_required) for count in range(len(parts)))

    def is_stray_folder(self, name: str) -> bool:
        """Whether a name is only that of some folder beside the program, such as `build` or `data`."""
        return self.locations(name) == [self.folder / name] and not getattr(self.specs[name], "origin", None)

    def can_import(self, name: str) -> bool:
        """Installed packages make modules of their own, as `six.moves` is made. Only importing them shows that."""
        program = "import sys; sys.path.insert(0, sys.argv[1]); __import__(sys.argv[2])"
        command = [sys.executable, "-BP", "-c", program, str(self.folder), name]
        return subprocess.call(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL) == 0

    def is_made_at_run_time(self, name: str, importer: File) -> bool:
        if importer.is_installed:
            return self.can_import(importer.path.removesuffix(".py").removesuffix("/__init__").replace("/", "."))
        top = name.partition(".")[0]
        parent = self.contents.files.get(f"{top}/__init__.py") or self.contents.files.get(f"{top}.py")
        return parent is not None and parent.is_installed and self.can_import(name)

    def follow(self, found: Import, importer: File) -> None:
        is_required = importer.is_required and found.certainty is Certainty.UNCONDITIONAL
        if self.is_excluded(found.module):
            return
        if importer.is_installed and not is_required and self.is_stray_folder(found.module.partition(".")[0]):
            return
        reason = f"imported at {importer.path}:{found.line}"
        if not self.add_module(found.module, reason, is_required):
            self.report_missing(found.module, found, importer)
            return
        path = found.module.replace(".", "/")
        # Elsewhere, a name that is no module may be one that the package defines.
        is_namespace = path in self.contents.folders and not any(
            f"{stem}{suffix}" in self.contents.files for stem in (path, f"{path}/__init__") for suffix in all_suffixes()
        )
        for name in (f"{found.module}.{name}" for name in found.names if name != "*"):
            if not self.is_excluded(name) and not self.find(name, reason, is_required) and is_namespace:
                self.report_missing(name, found, importer)

    def report_missing(self, name: str, found: Import, importer: File) -> None:
        position, problem = (importer.origin, found.line, found.column), f"no module named {name!r}"
        if importer.is_required and found.certainty is Certainty.UNCONDITIONAL:
            if not self.is_made_at_run_time(name, importer):
                self.errors.append(diagnostic("error", problem, *position))
        elif name not in self.contents.missing:
            self.contents.missing[name] = f"{shown(importer.origin)}:{found.line}"
            is_unguarded = not importer.is_installed and found.certainty is not Certainty.GUARDED
            if is_unguarded and importer.is_required and not self.is_made_at_run_time(name, importer):
                self.console.say(diagnostic("warning", problem, *position))

    def include(self, name: str) -> None:
        """Adds a module, a file or folder within the program's folder, or a distribution."""
        reason = f"--include {name}"
        candidates = (Path(os.path.abspath(base / name)) for base in (self.folder, Path.cwd()))
        origin = next((path for path in candidates if self.folder in path.parents and path.exists()), None)
        if "/" not in name and (origin is None or origin.is_dir()) and self.add_module(name, reason, is_required=True):
            return
        if origin is not None:
            self.add_tree(origin, str(origin.relative_to(self.folder)), reason, is_installed=False)
        elif distribution := self.distributions.get(normalized(name)):
            self.add_distribution(distribution, reason)
        else:
            problem = f"no module or distribution has that name, nor does a file in {self.folder}"
            self.errors.append(f"error: --include {name}: {problem}")

    def run(self) -> Contents:
        done = 0
        while self.pending:
            file = self.pending.popleft()
            done += 1
            if not file.is_module:
                continue
            self.console.progress("Resolving", done, done + len(self.pending), file.path)
            if file not in self.imports:
                package, is_main = os.path.dirname(file.path).replace("/", "."), file is self.contents.main
                self.imports[file] = list(find_imports(file.origin.read_bytes(), package, is_main))
            for found in self.imports[file]:
                self.follow(found, file)
        if self.errors:
            raise BuildError(*dict.fromkeys(self.errors))
        return self.contents


def resolve(program: Path, included: list[str], excluded: list[str], console: Console) -> Contents:
    resolver = Resolver(program, excluded, console)
    for name in included:
        resolver.include(name)
    return resolver.run()
