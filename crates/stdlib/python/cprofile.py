"""Deterministic profiling of Python programs, with the interface of the `profile` module."""

import _lsprof
import os
import sys
from collections.abc import Callable
from types import CodeType

__all__ = ["Profile", "run", "runctx"]

type Label = tuple[str, int, str]
type Figures = tuple[int, int, float, float]
type Sort = str | int | tuple[str, ...]
type Namespace = dict[str, object]


def label(code: CodeType | str) -> Label:
    """How `pstats` names a function. A builtin has no file, and sorts last."""
    return ("~", 0, code) if isinstance(code, str) else (code.co_filename, code.co_firstlineno, code.co_name)


class Profile(_lsprof.Profiler):
    """Profile(timer=None, timeunit=0.0, subcalls=True, builtins=True)

    `timer` returns the time in seconds, or as an int that counts units of `timeunit` seconds.
    """

    def __enter__(self) -> Profile:  # noqa: PYI034 (importing typing would slow the start of a profile)
        self.enable()
        return self

    def __exit__(self, *exception: object) -> None:
        self.disable()

    def run(self, cmd: str | CodeType) -> Profile:
        """Profiles a statement in the namespace of `__main__`."""
        namespace = vars(sys.modules["__main__"])
        return self.runctx(cmd, namespace, namespace)

    def runctx(self, cmd: str | CodeType, globals: Namespace, locals: Namespace | None) -> Profile:
        """Profiles a statement in these namespaces."""
        self.enable()
        try:
            exec(cmd, globals, locals)  # noqa: S102
        finally:
            self.disable()
        return self

    def runcall[**P, R](self, func: Callable[P, R], /, *args: P.args, **kw: P.kwargs) -> R:
        """Profiles one call, and returns its result."""
        self.enable()
        try:
            return func(*args, **kw)
        finally:
            self.disable()

    def snapshot_stats(self) -> None:
        """Sets `stats` to the figures so far, in the form that `pstats` reads."""
        entries = self.getstats()
        callers: dict[int, dict[Label, Figures]] = {id(entry.code): {} for entry in entries}
        for entry in entries:
            for call in entry.calls or ():
                # Several code objects may have one label.
                known = callers.get(id(call.code), {})
                calls, outermost, own, total = known.get(label(entry.code), (0, 0, 0, 0))
                known[label(entry.code)] = (
                    calls + call.callcount,
                    outermost + call.callcount - call.reccallcount,
                    own + call.inlinetime,
                    total + call.totaltime,
                )
        self.stats = {
            label(entry.code): (
                entry.callcount - entry.reccallcount,
                entry.callcount,
                entry.inlinetime,
                entry.totaltime,
                callers[id(entry.code)],
            )
            for entry in entries
        }

    def create_stats(self) -> None:
        """Stops profiling, and sets `stats`."""
        self.disable()
        self.snapshot_stats()

    def print_stats(self, sort: Sort = -1) -> None:
        """Prints the figures, in the order of one key or of several."""
        import pstats

        keys = sort if isinstance(sort, tuple) else (sort,)
        pstats.Stats(self).strip_dirs().sort_stats(*keys).print_stats()  # type: ignore[arg-type]

    def dump_stats(self, file: str | os.PathLike[str]) -> None:
        """Writes the figures to a file that `pstats` can load."""
        import marshal

        with open(file, "wb") as output:
            self.create_stats()
            marshal.dump(self.stats, output)


def runctx(
    statement: str | CodeType, globals: Namespace, locals: Namespace | None, filename: str | None = None, sort: Sort = -1
) -> None:
    """Profiles a statement in these namespaces, and writes the figures to `filename` or else prints them."""
    profile = Profile()
    try:
        profile.runctx(statement, globals, locals)
    except SystemExit:
        pass
    finally:
        if filename is None:
            profile.print_stats(sort)
        else:
            profile.dump_stats(filename)


def run(statement: str | CodeType, filename: str | None = None, sort: Sort = -1) -> None:
    """As `runctx`, in the namespace of `__main__`."""
    namespace = vars(sys.modules["__main__"])
    runctx(statement, namespace, namespace, filename, sort)


def _script(path: str) -> tuple[CodeType, Namespace]:
    """Makes a script the main module, so that pickle can find what it defines."""
    import importlib.machinery
    import importlib.util
    import io

    with io.open_code(path) as source:
        code = compile(source.read(), path, "exec")
    spec = importlib.machinery.ModuleSpec("__main__", None, origin=path)
    module = sys.modules["__main__"] = importlib.util.module_from_spec(spec)
    vars(module).update(__file__=path, __spec__=None, __package__=None, __cached__=None)
    sys.path.insert(0, os.path.dirname(path))
    return code, vars(module)


def main() -> None:
    import optparse
    import pstats
    import runpy

    parser = optparse.OptionParser("cProfile.py [-o output_file_path] [-s sort] [-m module | scriptfile] [arg] ...")
    parser.disable_interspersed_args()
    parser.add_option("-o", "--outfile", help="write the figures to this file")
    keys = sorted(pstats.Stats.sort_arg_dict_default)
    parser.add_option("-s", "--sort", help="the order of the printed figures", default=2, choices=keys)
    parser.add_option("-m", dest="module", action="store_true", help="profile a module")
    options, sys.argv[:] = parser.parse_args()
    if not sys.argv:
        parser.print_usage()
        sys.exit(2)
    # The program may change the working directory.
    output = options.outfile and os.path.abspath(options.outfile)
    launcher = "run_module(name, run_name='__main__')", {"run_module": runpy.run_module, "name": sys.argv[0]}
    code, namespace = launcher if options.module else _script(sys.argv[0])
    try:
        runctx(code, namespace, None, output, options.sort)
    except BrokenPipeError as error:
        # Flushing at exit would fail again.
        sys.stdout = None
        sys.exit(error.errno)


if __name__ == "__main__":
    main()
