"""Imports the standard library from the bytecode inside the executable.

The finder and loader extend those for files, so tools that know only those keep working.
"""

import _frozen_importlib_external as external
import _imp
import sys
from _frozen_importlib import ModuleSpec

# Debuggers and profilers leave out the import machinery by its name.
__name__ = "importlib._library"
sys.modules[__name__] = sys.modules["_library_importer"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, ModuleType

    from _typeshed.importlib import PathEntryFinderProtocol


class LibraryLoader(external.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType | None:
        # The embedded bytecode has its assertions and docstrings.
        if sys.flags.optimize:
            return super().get_code(fullname)
        code: CodeType = _imp.library_code(self.path)  # type: ignore[attr-defined]
        return code

    def get_data(self, path: str) -> bytes:
        data: bytes | None = _imp.library_data(str(path))  # type: ignore[attr-defined]
        return super().get_data(path) if data is None else data


class LibraryFinder(external.FileFinder):
    def __init__(self, path: str) -> None:
        self.path = path

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> ModuleSpec | None:
        found = _imp.find_in_library(self.path, fullname)  # type: ignore[attr-defined]
        if found is None:
            return None
        origin, cached, locations = found
        spec = ModuleSpec(fullname, LibraryLoader(fullname, origin), origin=origin)
        spec.submodule_search_locations = locations
        spec._set_fileattr = True  # type: ignore[attr-defined]
        spec._cached = cached  # type: ignore[attr-defined]
        return spec


def library_hook(path: str) -> PathEntryFinderProtocol:
    if not _imp.is_library_folder(path):  # type: ignore[attr-defined]
        raise ImportError("not a folder of the standard library", path=path)
    return LibraryFinder(path)


def zip_hook(path: str) -> PathEntryFinderProtocol:
    """Stands in for `zipimporter`, so that a program without archives never imports it."""
    archive = path
    while archive and not external._path_isdir(archive):  # type: ignore[attr-defined]
        if external._path_isfile(archive):  # type: ignore[attr-defined]
            from zipimport import zipimporter

            return zipimporter(path)
        archive = archive.rpartition("/")[0]
    raise ImportError("not a Zip file", path=path)


sys.path_hooks.insert(0, library_hook)
sys.path_hooks.append(zip_hook)
