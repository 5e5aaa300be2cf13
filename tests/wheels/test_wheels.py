"""Stock CPython wheels, used as their users do. These pass on CPython too."""

import datetime
import gc
import io
import os
import pickle
import runpy
import threading
import weakref

import pytest


def test_hot_operators_of_extension_types():
    import numpy as np

    class Eager:
        __array_ufunc__ = None

        def __radd__(self, other):
            return 1

    total, row, declining = np.float64(0), np.zeros(2), Eager()
    alias = row
    for number in range(100_000):
        total = total + np.float64(number) * 2 - (total + declining)
        row += 1
    assert (total, row.tolist(), row is alias) == (100_000 * 99_999 - 100_000, [100_000] * 2, True)


def test_numpy_computes_and_shares_memory():
    import numpy as np

    grid = np.array([[1, 2.5], [2**40, -4]])
    assert (grid @ np.eye(2)).tolist() == [[1, 2.5], [2**40, -4]]
    assert memoryview(grid.T).tolist() == [[1, 2**40], [2.5, -4]]
    shared = bytearray(4)
    np.frombuffer(shared, np.uint8)[1] = 7
    assert shared == b"\0\7\0\0"
    assert pickle.loads(pickle.dumps(grid, 5)).sum() == 2**40 - 0.5
    assert np.array([2**100], object)[0] + 1 == 2**100 + 1
    assert (bool(np.str_("")), bool(np.bytes_(b"0")), int(np.bytes_(b"12"))) == (False, True, 12)
    grid.resize(6)
    assert grid[4:].tolist() == [0, 0]


def test_a_list_that_c_has_seen_can_still_be_filled_by_hot_code():
    import numpy as np

    numbers = []
    for count in range(30_000):
        numbers.append(count * 1000)
        numbers[0] = count + 0.5
        if count % 10_000 == 0:
            assert np.array(numbers)[0] == count + 0.5
    assert np.array(numbers).sum() == sum(numbers)


def test_classes_extend_c_types():
    import numpy as np

    class Mixin:
        def doubled(self):
            return self * 2

    class Number(Mixin, np.float64):
        def __neg__(self):
            return "negated"

    class Tagged(np.ndarray):
        def __array_finalize__(self, source):
            self.tag = getattr(source, "tag", "new")

    assert (Number(1.5).doubled(), -Number(1), isinstance(Number(1), float)) == (3, "negated", True)
    tagged = np.arange(3).view(Tagged)
    tagged.tag = "kept"
    assert (tagged[1:] + 1).tag == "kept"


def test_cycles_through_c_objects_are_collected():
    from lxml import etree

    class Target:
        def close(self):
            pass

    target = Target()
    target.parser = etree.XMLParser(target=target)
    reference = weakref.ref(target)
    del target
    gc.collect()
    assert reference() is None


def test_pandas_groups_and_knows_dates():
    import pandas as pd

    frame = pd.read_csv(io.StringIO("day,kind,n\n2024-02-29,a,1\n2024-03-01,b,2\n2024-03-02,a,3"), parse_dates=["day"])
    assert frame.groupby("kind").n.sum().to_dict() == {"a": 4, "b": 2}
    assert frame.day[0] + datetime.timedelta(days=1) == datetime.datetime.fromisoformat("2024-03-01")


def test_scipy_calls_back_and_runs_fortran():
    from scipy import integrate, linalg, optimize

    assert optimize.minimize(lambda x: (x[0] - 3) ** 2, [0]).x[0] == pytest.approx(3, abs=1e-4)
    assert integrate.quad(lambda x: x * x, 0, 3)[0] == pytest.approx(9)
    assert linalg.blas.ddot([1, 2], [3, 4]) == 11


def test_matplotlib_draws_what_pillow_reads():
    from matplotlib.figure import Figure
    from PIL import Image

    figure, file = Figure((2, 1), dpi=50, facecolor="red"), io.BytesIO()
    figure.subplots().plot([1, 4, 9])
    figure.savefig(file, format="png")
    image = Image.open(file)
    assert (image.size, image.getpixel((0, 0))) == ((100, 50), (255, 0, 0, 255))


def test_pydantic_validates():
    import pydantic

    class Order(pydantic.BaseModel):
        count: int
        day: datetime.date

    assert Order(count="3", day="2024-02-29").model_dump_json() == '{"count":3,"day":"2024-02-29"}'
    with pytest.raises(pydantic.ValidationError, match="valid integer"):
        Order(count="many", day="2024-02-29")


def test_serialisers_round_trip():
    import markupsafe
    import msgpack
    import orjson
    import yaml

    data = {"이무기": [1, -(2**62), 2.5, None, True, {"é": "🐉"}]}
    assert orjson.loads(orjson.dumps(data)) == data
    assert msgpack.unpackb(msgpack.packb(data)) == data
    assert yaml.load(yaml.dump(data, Dumper=yaml.CSafeDumper), yaml.CSafeLoader) == data
    assert markupsafe.escape("<é>") == "&lt;é&gt;"


def test_lxml_parses():
    from lxml import etree

    assert etree.fromstring("<a><b n='1'>é</b><b n='2'/></a>").xpath("//b/@n") == ["1", "2"]
    with pytest.raises(etree.XMLSyntaxError):
        etree.fromstring("<a>")


def test_cryptography_encrypts():
    from cryptography.fernet import Fernet

    cipher = Fernet(Fernet.generate_key())
    assert cipher.decrypt(cipher.encrypt(b"secret")) == b"secret"


def test_a_thread_that_c_started_calls_back():
    import cffi

    ffi, threads = cffi.FFI(), []
    ffi.cdef("int pthread_create(long *, void *, void *(*)(void *), void *); int pthread_join(long, void **);")
    libc, thread = ffi.dlopen(None), ffi.new("long *")
    run = ffi.callback("void *(void *)", lambda argument: threads.append(threading.get_ident()) or argument)
    assert libc.pthread_create(thread, ffi.NULL, run, ffi.NULL) == libc.pthread_join(thread[0], ffi.NULL) == 0
    assert len(threads) == 1 and threads != [threading.get_ident()]


def test_calls_leave_memory_flat():
    import numpy as np
    import orjson
    import psutil

    def resident_after(count):
        for number in range(count):
            orjson.loads(orjson.dumps([number + 1000, float(np.float64(number) + 0.5)]))
        return psutil.Process(os.getpid()).memory_info().rss

    before = resident_after(20_000)
    assert resident_after(250_000) - before < 2 << 20


def test_coverage_and_line_profiler_see_lines(tmp_path):
    import coverage
    import line_profiler

    path = tmp_path / "sample.py"
    path.write_text("def sign(n):\n    if n < 0:\n        return -1\n    return 1\nsign(1)\n")
    for core in "ctrace", "sysmon":
        measure = coverage.Coverage(data_file=None, include=str(path))
        measure.set_option("run:core", core)
        with measure.collect():
            sign = runpy.run_path(str(path))["sign"]
        assert measure.analysis(str(path))[2] == [3]

    profiler = line_profiler.LineProfiler()
    assert [*map(profiler(sign), [-1, 1, 2])] == [-1, 1, 1]
    (timings,) = profiler.get_stats().timings.values()
    assert [(line, hits) for line, hits, _ in timings] == [(2, 3), (3, 1), (4, 2)]
