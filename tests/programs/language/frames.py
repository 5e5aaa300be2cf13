import contextlib
import sys
import warnings


def in_finally():
    try:
        raise KeyError
    finally:
        pass


def in_handler():
    try:
        raise KeyError
    except KeyError as error:
        raise ValueError from error


def in_with():
    with contextlib.nullcontext(), contextlib.nullcontext():
        raise KeyError


def in_generator():
    try:
        yield 1 / 0
    except KeyError:
        pass


for function in in_finally, in_handler, in_with, lambda: next(in_generator()):
    try:
        function()
    except Exception as error:
        entry = error.__traceback__
        while entry.tb_next:
            entry = entry.tb_next
        print(entry.tb_frame.f_code.co_name, entry.tb_lineno, entry.tb_frame.f_lineno)


def attempt(source):
    try:
        exec(source)
    except Exception as error:
        print(type(error).__name__, error)


def paint(x, /, colour=None, *, width=1):
    pass


attempt("paint(1, color=2)")
attempt("paint(1, Width=2)")
attempt("paint(1, size=2)")
attempt("'a'.split(max_split=2)")
attempt("del paint.__dict__")
with warnings.catch_warnings(action="error"):
    attempt("paint.__code__ = in_generator.__code__")

sys.set_int_max_str_digits(0)
print(eval("1" * 5000) % 1000)
sys.set_int_max_str_digits(700)
attempt("compile('1' * 701, 'big', 'eval', 1024)")


class Repeating:
    def keys(self):
        return ["width", "width"]

    def __getitem__(self, key):
        return 1


def annotated(x: int):
    pass


attempt("paint(1, **Repeating())")
attempt("exec('import a; b(a[2] is a[1])', {'__builtins__': {'__import__': lambda *a: a, 'b': print}})")
attempt("import weakref; items = (i for i in 'ab'); print(list(weakref.proxy(items)))")
attempt(b"# coding: latin-1-unix\nprint(ord('\xe9'))")
print(annotated.__annotate__.__qualname__)


class Noisy(dict):
    def __setitem__(self, key, value):
        print("storing", key)


exec("x = 1", Noisy())
try:
    raise KeyError
except* KeyError as group:
    print(group.__traceback__.tb_lineno, group.exceptions[0].__traceback__.tb_lineno)
