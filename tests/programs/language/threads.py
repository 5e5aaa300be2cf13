"""Threads share objects, take turns and hand work to one another."""

import queue
import signal
import sys
import threading

total = 0
lock = threading.Lock()


def add(times):
    global total
    for _ in range(times):
        with lock:
            total += 1


workers = [threading.Thread(target=add, args=(20_000,)) for _ in range(4)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
print(total, [worker.is_alive() for worker in workers])

# A loop that never blocks still yields its turn, and sees the other thread's write.
running = True
started = threading.Event()


def spin():
    started.set()
    while running:
        pass


spinner = threading.Thread(target=spin)
spinner.start()
started.wait()
print(spinner.ident in sys._current_frames())
running = False
spinner.join()

jobs, squares = queue.Queue(2), []


def square():
    while (job := jobs.get()) is not None:
        squares.append(job * job)


consumer = threading.Thread(target=square)
consumer.start()
for job in [*range(6), None]:
    jobs.put(job)
consumer.join()
print(squares)

own = threading.local()
own.name = "main"
reentrant = threading.RLock()


def look_around():
    print(hasattr(own, "name"), sys.exception(), reentrant.acquire(timeout=0.01))
    try:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    except ValueError as error:
        print(error)
    raise LookupError("lost")


threading.excepthook = lambda failure: print(failure.thread.name, repr(failure.exc_value))
with reentrant, reentrant:
    try:
        raise KeyError
    except KeyError:
        visitor = threading.Thread(target=look_around, name="visitor")
        visitor.start()
        visitor.join()
print(own.name)

threading.Thread(target=threading.Event().wait, daemon=True).start()
threading.Timer(0.01, print, ["the exit waits for this thread"]).start()
