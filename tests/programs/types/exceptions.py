def show(action):
    try:
        print(repr(action()))
    except BaseException as error:
        print(type(error).__name__, error, getattr(error, "__notes__", ""))



show(lambda: (OSError(2, "gone", "a", None, "b"), str(OSError(2, "gone", "a", None, "b"))))
show(lambda: (BlockingIOError(11, "later", 5).characters_written, OSError(1).errno, OSError(13, "no").__reduce__()))
show(lambda: (str(KeyError("k")), StopIteration(4).value, SystemExit(1, 2).code, ImportError("m", name="n").name))
show(lambda: str(SyntaxError("bad", ("a/b.py", 3, 1, "x"))))
show(lambda: (str(UnicodeDecodeError("utf-8", b"\xff", 0, 1, "why")), str(UnicodeEncodeError("a", "xyz", 0, 2, "why"))))
show(lambda: ValueError(a=1))
show(lambda: setattr(ValueError(), "__cause__", 1))

group = BaseExceptionGroup("outer", [ValueError(1), ExceptionGroup("inner", [TypeError(2), ValueError(3)])])
show(lambda: (group, str(group), group.split(ValueError), group.subgroup(KeyError)))
show(lambda: ExceptionGroup("no", [SystemExit()]))


def handle():
    try:
        raise group
    except* TypeError as caught:
        print(repr(caught))
        raise KeyError(4) from None


show(handle)
group.args[1].clear()
print(repr(group))
