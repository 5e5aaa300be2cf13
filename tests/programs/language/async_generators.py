import gc
import sys
import types
import warnings


@types.coroutine
def pause(signal):
    return (yield signal)


def run(awaitable):
    iterator, signals = awaitable.__await__(), []
    try:
        while True:
            signals.append(iterator.send(None))
    except BaseException as error:
        print(signals, repr(error))


async def numbers():
    try:
        for number in range(3):
            await pause(f"before {number}")
            try:
                print("sent", (yield number))
            except KeyError:
                yield "caught"
    finally:
        await pause("cleanup")


async def collect():
    return [n async for n in numbers()], await anext(aiter(n async for n in numbers() if n > 5), "default")


run(collect())
generator = numbers()
run(generator.asend(1))
run(anext(generator))
run(generator.asend("x"))
run(generator.athrow(KeyError))
closing = generator.aclose()
run(closing)
run(closing)
run(anext(generator))
run(generator.athrow(KeyError))

generator = numbers()
step = anext(generator)
print(generator.ag_running, step.send(None), generator.ag_running, generator.ag_await.__name__)
run(anext(generator))
run(generator.aclose())
run(step)
run(step)
run(generator.athrow(ValueError("thrown")))


async def stubborn(error=None):
    try:
        yield 1
    finally:
        if error:
            raise error
        yield 2


for error in None, StopAsyncIteration, StopIteration:
    generator = stubborn(error)
    run(anext(generator))
    run(generator.aclose())

abandoned = []
sys.set_asyncgen_hooks(lambda generator: print("first", generator.__name__), abandoned.append)
generator = numbers()
run(anext(generator))
sys.set_asyncgen_hooks(None, None)
del generator
gc.collect()
run(abandoned.pop().aclose())

with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    numbers().aclose()
    numbers().asend(None).close()
    collect()
    gc.collect()
print([str(warning.message) for warning in caught])
