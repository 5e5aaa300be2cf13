"""The C API, reached through ctypes."""

import ctypes
import datetime
import gc
import os
import sys
import threading
from ctypes import c_char_p, c_double, c_int, c_long, c_ssize_t, c_ulong, c_void_p, c_wchar_p, py_object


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
count = api("PyThreadState_SetAsyncExc", c_int, c_ulong, py_object)(thread.ident, KeyError)
thread.join()
print(count)


class Field(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("doc", c_char_p)]


class Description(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("doc", c_char_p), ("fields", ctypes.POINTER(Field)), ("visible", c_int)]


fields = (Field * 4)((b"x", None), (b"y", None), (b"unit", None))
description = Description(b"shapes.Point", b"A place.", fields, 2)
static = api("PyMem_RawCalloc", c_void_p, c_ssize_t, c_ssize_t)(1, 1024)
api("PyStructSequence_InitType2", c_int, c_void_p, c_void_p)(static, ctypes.addressof(description))
Point = ctypes.cast(static, py_object).value
point = api("PyStructSequence_New", py_object, py_object)(Point)
for index, item in enumerate([1, 2, "mm"]):
    api("Py_IncRef", None, py_object)(item)
    api("PyStructSequence_SetItem", None, py_object, c_ssize_t, py_object)(point, index, item)
print(Point, Point.__doc__, point, point.unit, Point((3, 4, "m")).unit, isinstance(point, tuple))
del point
gc.collect()

table = api("PyCapsule_GetPointer", c_void_p, py_object, c_char_p)(datetime.datetime_CAPI, b"datetime.datetime_CAPI")
print(table == api("PyCapsule_Import", c_void_p, c_char_p, c_int)(b"datetime.datetime_CAPI", 0))
print(ctypes.cast(table, ctypes.POINTER(py_object))[0])

show = api("PyBytes_Repr", py_object, py_object, c_int)
print(show(b"it's", 1), show(b"it's", 0), show(b"'\"", 0))
translate = api("PyUnicode_Translate", py_object, py_object, py_object, c_char_p)
print(*(translate("abbc", {97: "x", 98: None}, errors) for errors in (b"ignore", b"backslashreplace")))
print(api("PyErr_ProgramText", py_object, c_char_p, c_int)(os.fsencode(__file__), 1), end="")
for described in spin, len, [].append, 5:
    print(*(api("PyEval_GetFunc" + part, c_char_p, py_object)(described) for part in ("Name", "Desc")))
print(api("PyWrapper_New", py_object, py_object, py_object)(list.__len__, [1, 2])())
wide = api("Py_DecodeLocale", c_wchar_p, c_char_p, c_void_p)(b"\xc3\xa9\xff", None)
print(ascii(wide), api("Py_EncodeLocale", c_char_p, c_wchar_p, c_void_p)(wide, None))
print(api("Py_GetPrefix", c_wchar_p)() == sys.base_prefix, api("Py_GetCompiler", c_char_p)().decode() in sys.version)


def evaluate(code, namespace, arguments=(), keywords=()):
    arrays = [(py_object * len(values))(*values) for values in (arguments, keywords)]
    run = api("PyEval_EvalCodeEx", py_object, *[py_object] * 3, *[c_void_p, c_int] * 3, c_void_p, c_void_p)
    return run(code, {}, namespace, arrays[0], len(arguments), arrays[1], len(keywords) // 2, None, 0, None, None)


print(evaluate((lambda a, b: a - b).__code__, {}, [5], ["b", 3]), evaluate(compile("n + 1", "", "eval"), {"n": 1}))

key = api("PyThread_create_key", c_int)()
api("PyThread_set_key_value", c_int, c_int, c_void_p)(key, 42)
print(api("PyThread_get_key_value", c_void_p, c_int)(key))
print(api("PyThread_set_stacksize", c_int, c_ssize_t)(1 << 20), api("PyThread_get_stacksize", c_ssize_t)())
exit_thread = ctypes.cast(ctypes.pythonapi.PyThread_exit_thread, c_void_p)
print(api("PyThread_start_new_thread", c_long, c_void_p, c_void_p)(exit_thread, None) != -1)
api("PySys_SetArgvEx", None, c_int, c_void_p, c_int)(2, (c_wchar_p * 2)("tool", "é"), 0)
print(sys.argv, api("PyImport_ImportFrozenModule", c_int, c_char_p)(b"__hello__"), "__hello__" in sys.modules)

os.register_at_fork(before=lambda: print("before", flush=True), after_in_child=lambda: print("child", flush=True))
api("PyOS_BeforeFork", None)()
if (child := api("fork", c_int)()) == 0:
    api("PyOS_AfterFork_Child", None)()
    api("Py_Exit", None, c_int)(3)
api("PyOS_AfterFork_Parent", None)()
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))

for attempt in lambda: "a".encode("utf-8", "strict\0"), lambda: b"".decode("utf-8\0"):
    try:
        attempt()
    except ValueError as error:
        print(error)
