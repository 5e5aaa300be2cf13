"""`imugi --build` on programs that use packages from PyPI."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif("Imugi" not in sys.version, reason="only Imugi builds programs")

TOOL = """
import click
from rich.console import Console
from rich.syntax import Syntax
from rich.table import Table

@click.command()
@click.version_option(package_name="rich")
@click.option("-c", "--count", default=1)
@click.argument("name")
def main(count, name):
    table = Table("number", "name")
    for number in range(count):
        table.add_row(str(number), f"{name} :snake:")
    Console(width=40, force_terminal=True).print(table, Syntax("def f(): return 1", "python"))

main(prog_name="tool")
"""

NUMERIC = """
import ctypes, multiprocessing, pathlib
import numpy as np

def largest_eigenvalue(seed):
    grid = np.random.default_rng(seed).normal(size=(40, 40))
    return round(float(np.linalg.eigvalsh(grid @ grid.T)[-1]), 6)

if __name__ == "__main__":
    print(largest_eigenvalue(1), np.fft.fft([1, 2, 3]), np.ma.masked_less([1, 2, 3], 2).sum())
    with multiprocessing.Pool(1) as pool:
        print(pool.map(largest_eigenvalue, [2, 3]))
    (blas,) = (pathlib.Path(np.__file__).parents[1] / "numpy.libs").glob("*openblas*")
    print(ctypes.CDLL(blas)._handle == ctypes.CDLL(blas)._handle)
"""

CERTIFICATES = """
import os, ssl, subprocess
import certifi

beside = os.path.join(os.path.dirname(certifi.__file__), "cacert.pem")
print(ssl.create_default_context(cafile=beside).cert_store_stats(), flush=True)
subprocess.run(["/bin/grep", "-c", "BEGIN CERTIFICATE", certifi.where()])
"""

COMPUTED_NAME = """
import importlib, six_like.moves.text
print(six_like.moves.text.ascii_lowercase, importlib.import_module("markup" + "safe._speedups")._escape_inner("<"))
"""


def output(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, **options).stdout


@pytest.fixture
def check(tmp_path):
    """Builds a program in an environment of its own, deletes both, and compares its runs with the interpreter's."""
    project, empty = tmp_path / "project", tmp_path / "empty"
    empty.mkdir()
    output(sys.executable, "-m", "venv", "--without-pip", project / "env")
    python, packages = project / "env/bin/python", project / "env/lib/python3.14/site-packages"

    def check(source, distributions, runs=((),), options=(), files=()):
        for name in distributions:
            for file in importlib.metadata.files(name):
                if file.parts[0] != ".." and file.locate().exists():
                    (packages / file).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(file.locate(), packages / file)
        for name, text in files:
            (packages / name).parent.mkdir(exist_ok=True)
            (packages / name).write_text(text)
        (project / "app.py").write_text(source)
        settings = {"XDG_CACHE_HOME": str(Path(sys.base_prefix).parents[1])}
        expected = [output(python, "-B", project / "app.py", *arguments, env=settings) for arguments in runs]
        output(python, "--build", project / "app.py", "-o", tmp_path / "app", *options)
        shutil.rmtree(project)
        assert [output(tmp_path / "app", *arguments, cwd=empty, env={}) for arguments in runs] == expected
        assert all(expected) and os.listdir(empty) == []

    return check


def test_a_click_and_rich_tool(check):
    runs = [["-c", "2", "이무기"], ["--help"], ["--version"]]
    check(TOOL, ["click", "rich", "pygments", "markdown-it-py", "mdurl"], runs)


def test_a_numpy_script(check):
    check(NUMERIC, ["numpy"])


def test_c_code_and_other_programs_can_read_package_data(check):
    check(CERTIFICATES, ["certifi"])


def test_modules_that_no_import_statement_finds(check):
    files = {
        "six_like/__init__.py": "import string as text, sys\nmoves = sys.modules[__name__]\n"
        "sys.modules['six_like.moves'], sys.modules['six_like.moves.text'] = moves, text",
        "six_like-1.dist-info/RECORD": "six_like/__init__.py,,\n",
    }
    check(COMPUTED_NAME, ["markupsafe"], options=["--include", "markupsafe"], files=files.items())
