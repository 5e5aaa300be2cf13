"""Feeds one of Imugi's parsers with libFuzzer's inputs. Any Python exception is fine; a crash or a hang is a finding.

    tools/fuzz/build-for-coverage
    target/coverage/imugi tools/fuzz/parsers.py json -max_total_time=600

Options after the parser's name are libFuzzer's. Inputs are kept in target/coverage/inputs, and a finding is written to
the current folder. Give a finding's file in place of the options to run it again, with any build.
"""

import _json
import codecs
import contextlib
import ctypes
import decimal
import dis
import graphlib
import io
import json
import marshal
import pickle
import re
import signal
import struct
import sys
import types
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SAMPLES: list[Any] = [0, -7, 2**70, 1.5, -1e300, 2j, True, None, "é€😀", b"ab", (1, [2, {"k": {3}}]), frozenset("a")]
ENCODINGS = """utf-8 utf-8-sig utf-7 utf-16 utf-16-be utf-32 latin-1 ascii cp1252 unicode-escape raw-unicode-escape gbk
    gb18030 hz big5hkscs cp949 euc-kr johab euc-jis-2004 shift-jisx0213 iso2022-jp-2 iso2022-jp-2004 iso2022-kr"""
HANDLERS = "strict ignore replace backslashreplace surrogateescape surrogatepass xmlcharrefreplace namereplace"


def attempt(function: Callable[..., Any], *args: Any) -> Any:
    with contextlib.suppress(Exception):
        return function(*args)


def text_of(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def source(data: bytes) -> None:
    compile(data, "input", "exec")


def has_unchecked_loop(code: types.CodeType) -> bool:
    if dis.opmap["JUMP_BACKWARD_NO_INTERRUPT"] not in code.co_code[::2]:
        return False
    graph: graphlib.TopologicalSorter[int] = graphlib.TopologicalSorter()
    for each in dis.get_instructions(code):
        if each.opname not in {"JUMP_BACKWARD", "YIELD_VALUE", "RETURN_VALUE", "RERAISE", "RAISE_VARARGS"}:
            graph.add(each.offset, *[] if each.opname.startswith("JUMP") else [each.end_offset])
            graph.add(each.offset, *[] if each.jump_target is None else [each.jump_target])
    return attempt(list, graph.static_order()) is None


def is_unstoppable(code: types.CodeType) -> bool:
    """As on CPython, damaged code can loop without checking for signals, or catch every interruption."""
    entries = dis._parse_exception_table(code)  # type: ignore[attr-defined]
    inner = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    catches_itself = any(entry.target < entry.end for entry in entries)
    return catches_itself or has_unchecked_loop(code) or any(map(is_unstoppable, inner))


def stored_code(data: bytes) -> None:
    """Whatever loads is also run, if it is code, with nothing in reach."""
    value = marshal.loads(data)
    marshal.dumps(value)
    if isinstance(value, types.CodeType):
        list(value.co_positions()), list(value.co_lines())
        if not is_unstoppable(value):
            exec(value, {"__builtins__": {}})  # noqa: S102


def pattern(data: bytes) -> None:
    expression, _, subject = text_of(data).partition("\n")
    compiled = re.compile(expression)
    re.purge()
    compiled.fullmatch(subject), compiled.findall(subject), compiled.split(subject), compiled.sub(subject, subject)


def json_text(data: bytes) -> None:
    attempt(_json.scanstring, text_of(data), 0, False)
    json.dumps(json.loads(text_of(data)), indent=len(data) % 3 or None, ensure_ascii=len(data) % 2 == 0)


class HarmlessUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return {"set": set, "complex": complex, "SimpleNamespace": types.SimpleNamespace}.get(name, dict)


def pickled(data: bytes) -> None:
    pickle.dumps(HarmlessUnpickler(io.BytesIO(data)).load(), len(data) % 6)


def packed(data: bytes) -> None:
    layout, _, content = data.partition(b"\n")
    compiled = struct.Struct(layout)
    compiled.pack(*compiled.unpack_from(content))


def specification(data: bytes) -> None:
    text = text_of(data)
    # Widths this large only test whether the machine has the memory.
    if re.search(r"\d{7}", text):
        return
    for value in [*SAMPLES[:9], decimal.Decimal("-1234.5678")]:
        attempt(format, value, text), attempt(text.__mod__, value), attempt(data.__mod__, value)
    attempt(text.format, *SAMPLES), attempt(text.__mod__, {"a": 1}), attempt(float, text), attempt(int, text, 0)


def encoded(data: bytes) -> None:
    encodings, handlers, content = ENCODINGS.split(), HANDLERS.split(), data[2:]
    encoding, handler = encodings[data[0] % len(encodings)], handlers[data[1] % len(handlers)]
    attempt(text_of(content).encode, encoding, handler)
    attempt(list, codecs.iterdecode([content[:3], content[3:]], encoding, handler))
    content.decode(encoding, handler).encode(encoding, handler)


def statements() -> Iterator[bytes]:
    for path in sorted(ROOT.glob("tests/programs/language/*.py")):
        yield from (part for part in re.split(rb"\n\n+(?=\w)", path.read_bytes()) if len(part) < 500)


def compiled_statements() -> Iterator[bytes]:
    codes = (attempt(compile, statement, "", "exec") for statement in statements())
    return map(marshal.dumps, [*SAMPLES, *codes])


# Each parser, and what makes the inputs that it starts from.
PARSERS: dict[str, tuple[Callable[[bytes], None], Callable[[], Any]]] = {
    "source": (source, statements),
    "marshal": (stored_code, compiled_statements),
    "re": (pattern, lambda: [rb"(?i)(a|b+?)*\1(?<=\w)[^c-e]{2,3}+(?(1)x|y)(?>\b.)$" + b"\naabbxz \\g<1>"]),
    "json": (json_text, lambda: [rb'{"a": [1, -2.5e3, null, true, NaN], "\ud83d\ude00\n": {}}']),
    "pickle": (pickled, lambda: [pickle.dumps(value, protocol) for value in SAMPLES for protocol in range(6)]),
    "struct": (packed, lambda: [b"<2hx3sQed?5p\n" + bytes(60), b"@cPnN0lFD\n" + bytes(80)]),
    "format": (specification, lambda: [b"*>+z#012,.3_f", b"%(a)-+08.3d %*s", b"{0!r:>{1}} {10[1][0].real}"]),
    "codecs": (encoded, lambda: [bytes([index, 2]) + "aé한あ中\\x41+AGE-\x1b$B".encode() for index in range(23)]),
}


def give_up(*_: object) -> None:
    raise TimeoutError


def main(name: str, *options: str) -> None:
    parse, make_seeds = PARSERS[name]
    warnings.simplefilter("ignore")
    sys.unraisablehook = lambda _: None
    signal.signal(signal.SIGVTALRM, give_up)

    def run(data: bytes) -> int:
        # A pattern or a program may rightly run for ever, but it must be possible to interrupt it.
        with contextlib.suppress(BaseException):
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.05, 0.05)
                parse(data)
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        return 0

    if options and not options[0].startswith("-"):
        sys.exit(run(Path(options[0]).read_bytes()))
    inputs = ROOT / "target/coverage/inputs" / name
    inputs.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(make_seeds()):
        (inputs / f"seed-{number}").write_bytes(seed)
    words = [name, str(inputs), "-max_len=800", "-timeout=20", "-rss_limit_mb=0", f"-artifact_prefix={name}-", *options]
    arguments = (ctypes.c_char_p * (len(words) + 1))(*map(str.encode, words))
    callback = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t)
    ctypes.PyDLL(None).LLVMFuzzerRunDriver(
        ctypes.byref(ctypes.c_int(len(words))),
        ctypes.byref(ctypes.pointer(arguments)),
        callback(lambda address, size: run(ctypes.string_at(address, size) if size else b"")),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
