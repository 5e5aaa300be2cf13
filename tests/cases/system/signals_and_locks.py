# Signal handlers interrupt waits, and locks keep their counts.
import _thread
import signal
import threading
import time

def attempt(source):
    try:
        print(source, "->", repr(eval(source)))
    except BaseException as error:
        print(source, "!!", type(error).__name__, error)

def interrupt(number, frame):
    raise TimeoutError(signal.Signals(number).name)

print(signal.signal(signal.SIGALRM, interrupt), signal.getsignal(signal.SIGINT) is signal.default_int_handler)
lock, reentrant = threading.Lock(), threading.RLock()
for source in r"""
signal.setitimer(signal.ITIMER_REAL, 0.01), time.sleep(60)
lock.acquire(), lock.acquire(False), lock.acquire(timeout=0.001), lock.locked()
signal.setitimer(signal.ITIMER_REAL, 0.01), lock.acquire()
signal.raise_signal(signal.SIGALRM)
_thread.interrupt_main(), time.sleep(0)
signal.signal(100, interrupt)
signal.signal(signal.SIGKILL, interrupt)
lock.release(), lock.release()
lock.acquire(False, 1)
reentrant.acquire(), reentrant.acquire(), reentrant._recursion_count(), reentrant.release(), reentrant.release()
reentrant.release()
threading.current_thread().name, threading.main_thread().is_alive(), vars(threading.local())
threading.Event().wait(0.001)
""".strip().splitlines():
    attempt(source)
