"""`cargo install` gives an executable that needs nothing else."""

import os
import shutil
import subprocess
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
PROGRAM = "import decimal, sqlite3, ssl; print(decimal.Decimal(1) / 8, *sqlite3.connect('').execute('select 2 + 3'))"


def test_installing_from_git_and_from_a_checkout(tmp_path):
    sources = tmp_path / "sources"
    checkout, cargo_home = sources / "checkout", sources / "cargo"
    subprocess.run(["git", "clone", "--quiet", REPOSITORY, checkout], check=True)
    cargo_home.mkdir()
    for settings in Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo")).glob("config*"):
        shutil.copy(settings, cargo_home)
    origins = {"git": ["--git", checkout.as_uri(), "imugi"], "path": ["--path", checkout / "crates/imugi"]}
    for name, origin in origins.items():
        command = ["cargo", "install", "--locked", "--root", tmp_path / name, "--target-dir", sources / "target"]
        subprocess.run([*command, *origin], env=os.environ | {"CARGO_HOME": str(cargo_home)}, cwd=tmp_path, check=True)
    shutil.rmtree(sources)
    for name in origins:
        command = [tmp_path / name / "bin/imugi", "-c", PROGRAM]
        assert subprocess.check_output(command, cwd="/", env={"HOME": str(tmp_path / name)}) == b"0.125 (5,)\n"
