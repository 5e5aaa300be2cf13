"""Looks inside a call's frame. Given a file name, it also draws the objects that the frame refers to."""

import sys
from pathlib import Path

import imugi


def describe_caller() -> None:
    frame = sys._getframe(1)
    print("code:     ", frame.f_code.co_qualname)
    print("position: ", f"line {frame.f_lineno}, bytecode offset {frame.f_lasti}")
    print("variables:", frame.f_locals)
    print("globals:  ", frame.f_globals["__name__"])
    print("caller:   ", frame.f_back and frame.f_back.f_code.co_qualname)


def rank(scores: list[int]) -> tuple[int, str]:
    best = max(scores)
    table = {"all": scores, "top": [best]}
    describe_caller()
    return len(table), imugi.object_graph()


_, picture = rank([3, 9, 4])
print(imugi.listing(rank, "types"))
if sys.argv[1:]:
    Path(sys.argv[1]).write_text(picture, encoding="utf-8")
