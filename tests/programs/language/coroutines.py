class Pause:
    def __await__(self):
        return (yield "paused")


class Manager:
    async def __aenter__(self):
        return await Pause()

    async def __aexit__(self, kind, error, traceback):
        print("exit", kind, await Pause())
        return kind is KeyError


async def inner():
    async with Manager() as value:
        print("entered", value, await Pause())
    return "inner"


async def outer():
    return await inner(), "outer"


def show(action, *arguments):
    try:
        print(action(*arguments))
    except BaseException as error:
        print(repr(error))


for ending in KeyError, ValueError, StopIteration, GeneratorExit:
    task = outer()
    show(task.send, 1)
    show(task.send, None)
    print(task.cr_await.__name__, task.cr_suspended, task.cr_running)
    show(task.send, "value")
    show(task.throw, ending)
    show(task.send, "last")
    show(task.send, None)
