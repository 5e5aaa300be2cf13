import asyncio
import contextvars
import gc

label = contextvars.ContextVar("label", default="unset")


async def labelled(name):
    label.set(name)
    await asyncio.sleep(0)
    return label.get(), asyncio.current_task().get_name()


async def stubborn():
    try:
        await asyncio.Future()
    except asyncio.CancelledError as error:
        return error.args, asyncio.current_task().uncancel()


async def fail():
    raise KeyError("lost")


async def eager():
    print("runs at once")


class Odd:
    def __await__(self):
        yield 5


async def main():
    loop = asyncio.get_running_loop()
    loop.set_exception_handler(lambda loop, context: print(context["message"]))
    print(await asyncio.gather(labelled("a"), labelled("b")), label.get())

    task = asyncio.create_task(stubborn())
    await asyncio.sleep(0)
    print(task.cancel("why"), len(asyncio.all_tasks()), await task, task.cancel())

    future = loop.create_future()
    future.add_done_callback(print)
    future.add_done_callback(lambda done: print("called with", done.result()))
    print(future.remove_done_callback(print), future.set_result(1), await future, future)

    print(asyncio.Task(eager(), loop=loop, eager_start=True).done())
    asyncio.create_task(fail())
    await asyncio.sleep(0)
    asyncio.create_task(stubborn())
    await asyncio.sleep(0)
    gc.collect()
    try:
        await Odd()
    except RuntimeError as error:
        print(error)
    try:
        async with asyncio.timeout(0):
            await asyncio.Event().wait()
    except TimeoutError:
        print("timed out", len(asyncio.all_tasks()))


asyncio.run(main())
