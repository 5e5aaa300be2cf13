"""Words and draws the data of `_imugi`, for `--explain`, `--profile` and the `imugi` module."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _imugi import Request


def main(request: Request) -> None:
    """Reports on a program that has ended. `sys.path` holds only the library."""
    for tool in range(6):
        sys.monitoring.free_tool_id(tool)
    # Whatever else of the program's still gets called must not add to its output.
    sys.stdout = None
    # A syntax tree may be deep.
    sys.setrecursionlimit(100_000)

    # The program may have modules of its own with names such as `token` or `html`.
    (library,), elsewhere = sys.path, {}
    for name, module in list(sys.modules.items()):
        variables = vars(module) if type(module) is type(sys) else {}
        file = variables.get("__file__")
        if isinstance(file, str) and not file.startswith(library):
            elsewhere[file] = variables
            if name.partition(".")[0] in sys.stdlib_module_names:
                del sys.modules[name]

    from . import command, source

    source.MODULE_GLOBALS.update(elsewhere)
    command.report(request)
