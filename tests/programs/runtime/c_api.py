"""The C API, reached through ctypes."""

import ctypes
import threading
from ctypes import c_char_p, c_double, c_long, c_ssize_t, c_ulong, py_object


def api(name, result, *parameters):
    function = ctypes.pythonapi[name]
    function.restype, function.argtypes = result, parameters
    return function


add = api("PyNumber_Add", py_object, py_object, py_object)
print(add(1, 2), add(2**70, -1), add(0.5, 1000), add([1], [2.5]))
print(api("PyLong_FromLong", py_object, c_long)(7), api("PyFloat_AsDouble", c_double, py_object)(3))
build = api("Py_BuildValue", py_object, c_char_p)
print(build(b"(is[d]{s:O})", 1, "é".encode(), c_double(2.5), b"key", py_object(None)))
print(api("PyUnicode_FromFormat", py_object, c_char_p)(b"%5d|%.2s|%R", 42, b"abc", py_object("q")))
try:
    api("PySequence_GetItem", py_object, py_object, c_ssize_t)((1, 2), 5)
except IndexError as error:
    print(error)


def spin():
    try:
        started.set()
        while True:
            pass
    except KeyError:
        print("interrupted")


started, thread = threading.Event(), threading.Thread(target=spin)
thread.start()
started.wait()
count = api("PyThreadState_SetAsyncExc", ctypes.c_int, c_ulong, py_object)(thread.ident, KeyError)
thread.join()
print(count)
