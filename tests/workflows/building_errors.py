"""A build that cannot succeed says where the fault is, and leaves an existing output as it was."""

import os
import resource
import subprocess
import sys
from pathlib import Path


def build(source, *options, **settings):
    Path("app.py").write_text(source)
    command = [sys.executable, "--build", "app.py", *options]
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False, **settings)
    # A slow machine also reports progress.
    lines = [line for line in result.stderr.splitlines() if not line.startswith(("Resolving", "Compiling", "Linking"))]
    return result.returncode, lines


def fails(source, *options, **settings):
    before = sorted(os.listdir())
    status, lines = build(source, *options, **settings)
    assert status == 1 and Path("app").read_text() == "old" and sorted(os.listdir()) == before, lines
    return lines


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))


Path("space").mkdir()
FILES = {"app": "old", "app.py": "", "broken.py": "\nreturn 1", "needy.py": "\n\nimport gone", "space/here.py": ""}
for name, text in FILES.items():
    Path(name).write_text(text)

assert fails("x = 1\ny = (2 +)\n") == ["app.py:2:9: error: invalid syntax", "    y = (2 +)", "            ^"]
assert fails("def f():\n    import broken")[0] == "broken.py:2:1: error: 'return' outside function"
assert fails("import needy, json.gone, tkinter\nfrom space import here, there\nfrom . import x") == [
    "app.py:1:15: error: no module named 'json.gone'",
    "app.py:1:26: error: no module named 'tkinter'",
    "app.py:2:1: error: no module named 'space.there'",
    "app.py:3:1: error: no module named '.'",
    "needy.py:3:8: error: no module named 'gone'",
]
assert fails("if __name__ == '__main__':\n    import gone") == ["app.py:2:12: error: no module named 'gone'"]
assert fails("", "--include", "gone")[0].startswith("error: --include gone: no module")
assert fails("", "-o", "gone/app") == ["gone/app: error: cannot write the output: No such file or directory"]
assert fails("", "-o", "space") == ["space: error: cannot write the output: it is a folder; name another with -o"]
assert fails("import space", "-o", "app.py") == [
    "app.py: error: cannot write the output: it is one of the program's files"
]
assert fails("", preexec_fn=limit_file_size) == ["app: error: cannot write the output: File too large"]
assert fails("raise SystemExit(4)", "--train", "--fast")[-1] == "app.py: error: the training run ended with status 4"

CONDITIONAL = """\
import os.path
try:
    import needy
except ImportError:
    print("without")
if os.name == "nt":
    import winreg
def later():
    import gone, broken
"""
status, lines = build(CONDITIONAL, "--exclude", "broken")
assert status == 0 and lines[:-1] == ["app.py:9:12: warning: no module named 'gone'"], lines
assert subprocess.check_output(["./app"], text=True) == "without\n"
print("done")
