"""Builds a program, deletes its sources, and runs it from an empty folder with an empty environment."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

PROGRAM = """
# A private comment.
import sys

import shop.prices
from space import inner

try:
    import absent
except ImportError:
    absent = None


def square(number):
    return number * number


def modules():
    import importlib.metadata, importlib.util, json, pkgutil, runpy

    print(shop.prices.total([1, 2]), inner.NAME, absent, __name__, __spec__, shop.prices.GREETING)
    print([module.name for module in pkgutil.iter_modules(shop.__path__)])
    print([module.name for module in pkgutil.iter_modules(json.__path__)])
    print(importlib.import_module("shop." + "lazy").NAME, importlib.import_module("plug" + "in").NAME)
    print(runpy.run_path(shop.prices.__file__)["GREETING"])
    spec = importlib.util.spec_from_file_location("other", shop.prices.__file__)
    spec.loader.exec_module(other := importlib.util.module_from_spec(spec))
    print(other.GREETING, importlib.metadata.version("the-shop"))
    print([point.load()([4]) for point in importlib.metadata.entry_points(group="tills")])
    exit(3)


def data():
    import importlib.resources, os, pathlib, pkgutil, shutil, subprocess, tempfile

    files, here = importlib.resources.files("shop"), pathlib.Path(__file__).resolve(strict=True).parent
    print((files / "data/가격.txt").read_text("utf-8"), pkgutil.get_data("shop", "data/empty"))
    print(importlib.resources.read_text("space", "notes.txt"), (here / "shop/../settings.ini").read_text())
    print(sorted(path.name for path in (files / "data").iterdir()), sorted(path.name for path in files.glob("*.py")))
    print([(len(folders), len(names)) for _, folders, names in os.walk(files / "data")], (files / "none").exists())
    print(os.path.getsize(here / "settings.ini"), os.access(here / "settings.ini", os.R_OK))
    for action, path in (open, files / "data"), (open, files / "none"), (os.listdir, here / "settings.ini"):
        try:
            action(path)
        except OSError as error:
            print(type(error).__name__)
    with importlib.resources.as_file(files / "data/가격.txt") as path:
        print(path.name, subprocess.check_output(["/bin/cat", path]))
    with tempfile.TemporaryDirectory() as folder:
        print(sorted(os.listdir(shutil.copytree(files / "data", f"{folder}/copy"))))


def processes():
    import multiprocessing, subprocess
    from concurrent.futures import InterpreterPoolExecutor

    for method in "fork", "spawn", "forkserver":
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(method, pool.map(square, [2, 3]), pool.apply(shop.prices.total, [[5]]), flush=True)
    subprocess.run([sys.executable, "-c", "print(6 * 7)"], env={})
    subprocess.run([sys.executable, sys.argv[0], "arguments", "again"])
    with InterpreterPoolExecutor(1) as pool:
        print(pool.submit(shop.prices.total, [6]).result())


def arguments():
    print(sys.argv[1:])


def fail():
    shop.prices.total(None)


def write():
    import errno, os, pathlib

    new = pathlib.Path(__file__).with_name("new")
    new.parent.mkdir(exist_ok=True)
    for action in lambda: open(__file__, "r+"), new.touch, lambda: new.mkdir(parents=True), lambda: os.chdir(new.parent):
        try:
            action()
        except OSError as error:
            print(errno.errorcode[error.errno])


if __name__ == "__main__":
    globals()[sys.argv[1]]()
"""
FILES = {
    "app.py": PROGRAM,
    "plugin.py": "NAME = 'plugin'",
    "settings.ini": "[settings]",
    "unused.py": "print('A private module.')",
    "shop/__init__.py": "",
    "shop/.env": "A private key.",
    "shop/lazy.py": "from . import prices\nNAME = 'lazy'",
    "shop/prices.py": "# coding: cp949\r\nGREETING = '안녕'\r\ndef total(prices):\r\n    return sum(prices)\r\n",
    "shop/data/가격.txt": "1200원",
    "shop/data/empty": "",
    "space/inner.py": "NAME = 'inner'",
    "space/notes.txt": "notes",
    "the_shop.egg-info/PKG-INFO": "Name: the-shop\nVersion: 1.2\n",
    "the_shop.egg-info/top_level.txt": "shop\n",
    "the_shop.egg-info/entry_points.txt": "[tills]\nfirst = shop.prices:total\n",
}
COMMANDS = [
    ["modules"],
    ["data"],
    ["processes"],
    ["arguments", "-c", "--help", "-X", "jit=off", "", "한 글", "--build"],
]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)
    return result.returncode, result.stdout, result.stderr


source, empty = Path("소스 폴더").absolute(), Path("empty").absolute()
empty.mkdir()
for name, text in FILES.items():
    (source / name).parent.mkdir(parents=True, exist_ok=True)
    (source / name).write_bytes(text.encode("cp949" if "cp949" in text else "utf-8"))
expected = [run(sys.executable, source / "app.py", *command) for command in COMMANDS]
assert [(status, errors) for status, _, errors in expected] == [(3, ""), (0, ""), (0, ""), (0, "")], expected

app, readable = Path("app").absolute(), Path("readable").absolute()
build = [sys.executable, "--build", source / "app.py", "--include", "plugin", "--include", "settings.ini"]
status, _, errors = run(*build, "--save-temps")
assert status == 0 and errors.splitlines()[-1].startswith("Built app (6 modules, "), errors
assert run(*build, "--keep-source", "-o", readable)[0] == 0
assert run(*build, "-o", "again")[0] == 0 and Path("again").read_bytes() == app.read_bytes()
shutil.rmtree(source)

assert "shop/lazy.py" in Path("app.build/app.files").read_text("utf-8")
assert "Disassembly of <code object square" in Path("app.build/app.dis").read_text("utf-8")
assert "bundle, bytecode" in Path("app.build/app.map").read_text()
image = app.read_bytes()
for private in b"A private comment", b"A private module", b"A private key", b"number * number", b"def namedtuple(":
    assert private not in image, private

for command, outcome in zip(COMMANDS, expected, strict=True):
    assert (found := run(app, *command, cwd=empty, env={})) == outcome, (found, outcome)

line = PROGRAM.splitlines().index("    shop.prices.total(None)") + 1
status, _, errors = run(app, "fail", env={})
assert status == 1 and errors.splitlines()[2:] == [
    f'  File "/imugi-bundle/program/app.py", line {line}, in fail',
    '  File "/imugi-bundle/program/shop/prices.py", line 4, in total',
    "TypeError: 'NoneType' object is not iterable",
], errors
assert "    return sum(prices)\n" in run(readable, "fail", env={})[2]
assert run(app, "write", env={})[1].split() == ["EROFS", "EROFS", "EROFS", "ENOTSUP"]

# Nothing is unpacked, and nothing on the machine takes the place of what is bundled.
Path("json.py").write_text("raise SystemExit('planted')")
Path("absent.py").write_text("raise SystemExit('planted')")
settings = {"HOME": empty, "TMPDIR": empty, "XDG_CACHE_HOME": empty, "PYTHONPATH": ".", "PYTHONHOME": "."}
assert run(app, "modules", env=settings) == expected[0]
assert os.listdir(empty) == []

assert "compil" in run(app, "arguments", env={"IMUGI_OPTIONS": "-X jit-stats"})[2]
assert run(app, "arguments", env={"IMUGI_OPTIONS": "-c pass"}) == (2, "", "IMUGI_OPTIONS may hold only options\n")

Path("folder").mkdir()
Path("folder/__main__.py").write_text("import shlex, sys\nassert False\nprint(shlex.quote('a b'), sys.flags.optimize)")
assert run(sys.executable, "-O", "--build", "folder", "-o", "optimized")[0] == 0
assert run("./optimized", env={}) == (0, "'a b' 1\n", "")
print("done")
