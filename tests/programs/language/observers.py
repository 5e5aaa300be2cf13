"""Audit hooks, the collector's callbacks and the origins of coroutines."""

import gc
import sys

phases = set()
gc.callbacks.append(lambda phase, details: phases.add((phase, *sorted(details))))
while len(phases) < 2:
    cycle = []
    cycle.append(cycle)
gc.callbacks.clear()
print(sorted(phases))


async def task():
    pass


def start():
    return task()


for depth in 0, 1, 2:
    sys.set_coroutine_origin_tracking_depth(depth)
    coroutine = start()
    print(coroutine.cr_origin and [frame[1:] for frame in coroutine.cr_origin])
    coroutine.close()


def hook(event, arguments):
    if event == "example.forbidden":
        raise PermissionError(*arguments)
    if event in ("compile", "exec", "object.__setattr__", "builtins.id"):
        print(event, len(arguments))


sys.addaudithook(hook)
eval("1")
id(hook)
start.__defaults__ = (1,)
try:
    sys.audit("example.forbidden", "no")
except PermissionError as error:
    print(error)
