"""Prepares a built program's interpreter, in place of `site`.

The bundle looks like a folder, so the usual finders, `pkgutil` and `importlib.metadata` work unchanged. What differs is
that a module's file may have bytecode and no content.
"""

import _frozen_importlib_external as external
import _io
import builtins
import sys

import _imugi_bundle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import IO

open_file = _io.open_code


def get_code(self: external.SourceFileLoader, fullname: str) -> CodeType | None:
    return _imugi_bundle.find_code(str(self.get_filename(fullname))) or external.SourceLoader.get_code(self, fullname)


def get_data(self: external.SourceFileLoader, path: str) -> bytes:
    with open_file(str(path)) as file:
        return file.read()


def get_source(self: external.SourceFileLoader, fullname: str) -> str | None:
    try:
        return external.SourceLoader.get_source(self, fullname)
    except ImportError:
        if _imugi_bundle.find_code(str(self.get_filename(fullname))):
            return None
        raise


def open_code(path: str) -> IO[bytes]:
    """Gives a module without source as a .pyc file. `runpy` runs that, which `multiprocessing` needs for `__main__`."""
    try:
        return open_file(path)
    except FileNotFoundError:
        if code := _imugi_bundle.find_code(path):
            return _io.BytesIO(external._code_to_timestamp_pyc(code))  # type: ignore[attr-defined]
        raise


def adapting_resources[Loader](get_reader: Callable[[Loader, str], object]) -> Callable[[Loader, str], object]:
    def get_resource_reader(self: Loader, module: str) -> object:
        __import__("_bundle_resources")
        return get_reader(self, module)

    return get_resource_reader


def add_site_builtins() -> None:
    import _sitebuiltins

    vars(builtins).update(
        {name: _sitebuiltins.Quitter(name, "Ctrl-D (i.e. EOF)") for name in ("exit", "quit")},
        help=_sitebuiltins._Helper(),
        copyright=_sitebuiltins._Printer("copyright", sys.copyright),
    )


if _imugi_bundle.IS_BUILT:
    for function in get_code, get_data, get_source:
        setattr(external.SourceFileLoader, function.__name__, function)
    for loader in external.FileLoader, external.NamespaceLoader:
        loader.get_resource_reader = adapting_resources(loader.get_resource_reader)  # type: ignore
    _io.open_code = open_code
    add_site_builtins()
