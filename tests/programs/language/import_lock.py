import _imp
import os
import threading
import warnings

events = []


def contend():
    try:
        _imp.release_lock()
    except RuntimeError as error:
        events.append(str(error))
    has_started.set()
    _imp.acquire_lock()
    events.append("second")
    is_held.set()
    may_end.wait(0.1)
    _imp.release_lock()


has_started, is_held, may_end = threading.Event(), threading.Event(), threading.Event()
thread = threading.Thread(target=contend)
_imp.acquire_lock()
thread.start()
has_started.wait()
is_held.wait(0.02)
events.append("first")
_imp.release_lock()
is_held.wait()
print(events)

warnings.simplefilter("ignore", DeprecationWarning)
if (child := os.fork()) == 0:
    _imp.acquire_lock()
    os._exit(7)
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
may_end.set()
thread.join()
print(_imp.lock_held())
