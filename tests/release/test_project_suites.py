"""Popular projects' own tests have the same outcomes as on CPython. Needs `tools/yardstick/install-peers`."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

CPYTHON = Path(os.environ.get("PEERS", Path.home() / ".cache/imugi-peers")) / "bin/cpython3.14"
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
# With what their tests import.
PROJECTS = {
    "attrs": ["hypothesis", "cloudpickle", "pympler"],
    "click": [],
    "jinja2": ["trio"],
    "more-itertools": [],
    "packaging": ["hypothesis", "pretend", "tomli-w"],
}


def outcomes(runtime, source, packages):
    command = [runtime, "-B", "-m", "pytest", "-q", "-rA", "--tb=no", "-p", "no:cacheprovider", "tests"]
    environment = os.environ | {"PYTHONPATH": str(packages), "PYTHONHASHSEED": "0"}
    report = subprocess.run(command, cwd=source, env=environment, capture_output=True, text=True, check=False).stdout
    # An identifier's parameters may hold addresses.
    results = (line.partition("[")[0].split()[:2] for line in report.splitlines())
    return sorted(result for result in results if result and result[0] in {"PASSED", "FAILED", "ERROR", "XFAIL", "XPASS"})


@pytest.mark.parametrize("project", PROJECTS)
def test_the_outcomes_are_cpythons(project, tmp_path):
    subprocess.run([*PIP, "download", "--no-deps", "--no-binary", project, project], cwd=tmp_path, check=True)
    (archive,) = tmp_path.iterdir()
    with tarfile.open(archive) as contents:
        contents.extractall(tmp_path / "source")
    (source,), packages = (tmp_path / "source").iterdir(), tmp_path / "packages"
    subprocess.run([*PIP, "install", "--target", packages, source, "pytest", *PROJECTS[project]], check=True)
    expected = outcomes(CPYTHON, source, packages)
    assert sum(result[0] == "PASSED" for result in expected) > 100
    assert outcomes(sys._base_executable, source, packages) == expected
