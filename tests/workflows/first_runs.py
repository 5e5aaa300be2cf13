"""Starts the executable several times at once in a new home, on files as people save them, under the C locale."""

import subprocess
import sys
from pathlib import Path

SOURCE = "import json\nif True:\n\tprint(json.__name__, '한글', __file__.rpartition('/')[2])\n"
FILES = {
    "plain 파일.py": SOURCE.encode(),
    "windows.py": SOURCE.replace("\n", "\r\n").encode("utf-8-sig"),
    "classic mac.py": SOURCE.replace("\n", "\r").encode(),
    "cp949.py": ("# coding: cp949\n" + SOURCE).encode("cp949"),
    "euc-kr.py": ("#!/usr/bin/env python\n# -*- coding: euc-kr -*-\n" + SOURCE).encode("euc-kr"),
}

home = Path("새 집").absolute()
home.mkdir()
executable = Path(sys.executable).copy_into(home, preserve_metadata=True)
for name, content in FILES.items():
    (home / name).write_bytes(content)

environment = {"HOME": str(home), "LC_ALL": "C"}
runs = {name: subprocess.Popen([executable, home / name], env=environment, stdout=subprocess.PIPE) for name in FILES}
for name, run in runs.items():
    assert run.communicate()[0].decode() == f"json 한글 {name}\n", name
    assert run.returncode == 0

(unpacked,) = (home / ".cache/imugi").iterdir()
assert (unpacked / "lib/python3.14/json/__init__.py").is_file()


def run(source):
    return subprocess.run([executable, "-c", source], env=environment, capture_output=True, check=True).stdout


library = unpacked / "lib/python3.14"
whole = (library / "json/decoder.py").read_bytes()
(library / "json/decoder.py").write_bytes(whole[:100])
(library / "os.py").unlink()
run("import json")
assert (library / "json/decoder.py").read_bytes() == whole and (library / "os.py").is_file()

(library / "site-packages/planted.pth").write_text("import os; print('planted')")
assert run("pass") == b"planted\n"
for folder in [unpacked, unpacked.parent, home]:
    folder.chmod(0o777)
    assert run("import json; print(json.dumps(1))") == b"1\n", folder
    folder.chmod(0o700)
print("done")
