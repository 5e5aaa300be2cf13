"""The configuration that `sysconfig` reports."""

import os
import sys

_library = f"{sys.base_prefix}/lib/python3.14"


def _find_headers() -> str:
    """Extension modules are built against CPython's headers. Our own `Python.h` only says how to get those."""
    commands = (os.path.realpath(f"{folder}/python3.14") for folder in os.get_exec_path() if os.path.isabs(folder))
    prefixes = [*(os.path.dirname(os.path.dirname(command)) for command in commands), "/usr/local", "/usr"]
    folders = (f"{prefix}/include/python3.14" for prefix in prefixes)
    return next((folder for folder in folders if os.path.exists(f"{folder}/Python.h")), f"{_library}/config")


build_time_vars: dict[str, str | int] = {
    "ABIFLAGS": "",
    "AR": "ar",
    "ARFLAGS": "rcs",
    "BINDIR": os.path.dirname(sys._base_executable),  # type: ignore[attr-defined]
    "BINLIBDEST": _library,
    "BUILD_GNU_TYPE": "x86_64-pc-linux-gnu",
    "CC": "cc",
    "CCSHARED": "-fPIC",
    "CFLAGS": "-O2",
    "CONFIG_ARGS": "",
    "CPPFLAGS": "",
    "CXX": "c++",
    "EXE": "",
    "EXT_SUFFIX": ".cpython-314-x86_64-linux-gnu.so",
    "HAVE_GETRANDOM": 1,
    "HAVE_GETRANDOM_SYSCALL": 1,
    "HAVE_VFORK": 1,
    "HOST_GNU_TYPE": "x86_64-pc-linux-gnu",
    "INCLUDEPY": _find_headers(),
    "LDCXXSHARED": "c++ -shared",
    "LDFLAGS": "",
    "LDLIBRARY": "",
    "LDSHARED": "cc -shared",
    "LDVERSION": "3.14",
    "LIBDEST": _library,
    "LIBDIR": f"{sys.base_prefix}/lib",
    "LIBPYTHON": "",
    "LIBRARY": "",
    "LIBS": "",
    "MACHDEP": "linux",
    "MULTIARCH": "x86_64-linux-gnu",
    "OPT": "-O2",
    "PLATLIBDIR": "lib",
    "PY_BUILTIN_HASHLIB_HASHES": '"md5,sha1,sha2,sha3,blake2"',
    "PY_COERCE_C_LOCALE": 1,
    "PY_SSL_DEFAULT_CIPHERS": 1,
    "Py_DEBUG": 0,
    "Py_ENABLE_SHARED": 0,
    "Py_GIL_DISABLED": 0,
    "Py_TRACE_REFS": 0,
    "SHLIB_SUFFIX": ".so",
    "SIZEOF_INT": 4,
    "SIZEOF_LONG": 8,
    "SIZEOF_SIZE_T": 8,
    "SIZEOF_VOID_P": 8,
    "SIZEOF_WCHAR_T": 4,
    "SOABI": "cpython-314-x86_64-linux-gnu",
    "TZPATH": "/usr/share/zoneinfo:/usr/lib/zoneinfo:/usr/share/lib/zoneinfo:/etc/zoneinfo",
    "VERSION": "3.14",
    "WHEEL_PKG_DIR": "",
    "WITH_DOC_STRINGS": 1,
}
