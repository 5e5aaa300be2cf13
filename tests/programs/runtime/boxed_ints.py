"""An int that has been through C may be in a box, however small it is."""

import ctypes
import itertools
import signal
import time

ctypes.pythonapi.PySequence_Fast.restype = ctypes.py_object
fast = ctypes.pythonapi.PySequence_Fast
zero, one, far, offset = fast(ctypes.py_object((0, 1, 2**40, 3600)), b"")

print(range(zero, far, one), type(iter(range(far))).__name__, type(reversed(range(one, far))).__name__)
print(itertools.count(True, one), signal.signal(signal.SIGUSR1, one), signal.signal(signal.SIGUSR1, zero))
print(time.strftime("%z", time.struct_time((2000, 1, 1, 0, 0, 0, 5, 1, 0, "CET", offset))))
