"""Runs inside the runtime under test: one module of CPython's test suite, reporting test by test.

usage: run_tests.py MODULE LOG [WANTED]     WANTED is a file of test ids; without it, all tests run.
The runtime is treated as "not CPython": implementation-detail tests and CPython's test-only
extension modules are switched off, for the reference and the runtime under test alike.
"""
from __future__ import annotations

import os
import sys
import unittest
from types import ModuleType

TYPE_CHECKING = False  # the runtime under test may not manage to import typing yet
if TYPE_CHECKING:
    from collections.abc import Iterator

    from _typeshed import OptExcInfo

# Test modules that import one of CPython's test-only extensions at the top, but mostly do without it.
PLACEHOLDERS = {"test_bytes": "_testlimitedcapi", "test_class": "_testinternalcapi"}


class Placeholder(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name.startswith(("__", "get_c_recursion")):
            raise AttributeError(name)
        return self.skip

    def skip(self, *_args: object) -> None:
        raise unittest.SkipTest("needs " + self.__name__)


class Result(unittest.TestResult):
    def __init__(self, log: int) -> None:
        super().__init__()
        self.log = log
        self.pid = os.getpid()

    def report(self, outcome: str, test: unittest.TestCase, detail: str = "") -> None:
        if os.getpid() == self.pid:  # some tests fork
            os.write(self.log, ascii((outcome, type(test).id(test), detail[-1500:])).encode() + b"\n")

    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self.report("start", test)

    def addSuccess(self, test: unittest.TestCase) -> None:
        self.report("ok", test)

    def addExpectedFailure(self, test: unittest.TestCase, err: OptExcInfo) -> None:
        self.report("ok", test)

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        self.report("skip", test, "skipped: " + reason)

    def addFailure(self, test: unittest.TestCase, err: OptExcInfo) -> None:
        self.report("fail", test, self._exc_info_to_string(err, test))  # type: ignore[attr-defined]

    addError = addFailure

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: OptExcInfo | None) -> None:
        if err:
            self.addFailure(test, err)


def flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from flatten(test)
        else:
            yield test


def main(module: str, log: str, wanted: str | None = None) -> None:
    for name in ("_testcapi", "_testinternalcapi", "_testlimitedcapi", "_testclinic", "_testclinic_limited",
                 "_testbuffer", "_testsinglephase", "_ctypes_test", "xxlimited",
                 "xxlimited_35", "xxsubtype", "_tkinter"):
        sys.modules[name] = None  # type: ignore[assignment]
    for name in ("_testmultiphase", PLACEHOLDERS.get(module, "")):
        if name:
            sys.modules[name] = Placeholder(name)
    from test import support  # type: ignore[import-not-found]

    support.verbose = 0
    support.use_resources = {}
    support.check_impl_detail = lambda **guards: support._parse_guards(guards)[1]

    if module == "test_socket":  # keep to IP on loopback and Unix sockets
        import socket

        for name in dir(socket):
            if name.endswith(("_VSOCK", "_LOCAL_CID", "F_CAN", "F_RDS", "F_TIPC", "F_QIPCRTR", "F_BLUETOOTH", "F_ALG")):
                delattr(socket, name)

    result = Result(os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT))
    __import__("test." + module)
    tests = list(flatten(unittest.TestLoader().loadTestsFromModule(sys.modules["test." + module])))
    if wanted:
        with open(wanted, encoding="utf-8") as file:
            ids = set(file.read().splitlines())
        tests = [test for test in tests if type(test).id(test) in ids]
    unittest.TestSuite(tests).run(result)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
