"""Makes a virtual environment, and installs a wheel and a source tree into it without a network."""

import json
import subprocess
import sys
from pathlib import Path

BACKEND = """
import pathlib, zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    name = pathlib.Path("name.txt").read_text()
    wheel, info = f"{name}-1.0-py3-none-any.whl", f"{name}-1.0.dist-info"
    with zipfile.ZipFile(f"{wheel_directory}/{wheel}", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{name}.py", "import sys\\ndef main(): print(__name__, *sys.argv[1:])")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\\nName: {name}\\nVersion: 1.0\\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        archive.writestr(f"{info}/entry_points.txt", f"[console_scripts]\\n{name} = {name}:main\\n")
        archive.writestr(f"{info}/RECORD", "")
    return wheel
"""

PATHS = """
import json, sys, sysconfig
print(json.dumps([sys.prefix, sys._base_executable, sysconfig.get_path("purelib"), sysconfig.get_path("scripts")]))
"""


def run(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=True, **options).stdout


def make_project(name):
    project = Path(name).absolute()
    project.mkdir()
    (project / "name.txt").write_text(name)
    (project / "backend.py").write_text(BACKEND)
    (project / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    )
    return project


def check_paths(environment):
    prefix, base, packages, scripts = map(Path, json.loads(run(environment / "bin/python", "-c", PATHS)))
    assert (prefix, scripts) == (environment, environment / "bin")
    assert packages == environment / "lib/python3.14/site-packages"
    assert base.samefile(sys.executable)


environment = Path("내 환경").absolute()
run(sys.executable, "-m", "venv", environment)
check_paths(environment)
roundabout = environment / "lib/../bin/python"
assert run(roundabout, "-c", "import sys; print(sys.executable)") == f"{environment}/bin/python\n"

built, unbuilt = make_project("built"), make_project("unbuilt")
run(sys.executable, "-c", "import backend; backend.build_wheel('.')", cwd=built)
run(environment / "bin/pip", "install", "--no-index", built / "built-1.0-py3-none-any.whl", unbuilt)
assert run(environment / "bin/built", "안녕") == "built 안녕\n"
assert run("sh", "-c", '. "$0/bin/activate" && unbuilt activated', environment) == "unbuilt activated\n"
assert run(sys.executable, "-c", "import importlib.util as u; print(u.find_spec('built').origin)") == "None\n"

copied = Path("copied").absolute()
run(sys.executable, "-m", "venv", "--copies", "--without-pip", copied)
check_paths(copied)

missing = subprocess.run([sys.executable, "-c", "import tkinter"], capture_output=True, text=True, check=False)
assert "ModuleNotFoundError: No module named 'tkinter'; it is not available" in missing.stderr
print("done")
