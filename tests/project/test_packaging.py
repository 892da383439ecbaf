"""Installed outside the checkout, Enfold indexes, searches and has its files."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PIP = (sys.executable, "-m", "pip", "--quiet")
AS_IT_IS = ("--no-deps", "--no-build-isolation")


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git clone")
def test_a_wheel_of_the_last_commit_works(tmp_path):
    subprocess.run([*PIP, "wheel", *AS_IT_IS, f"git+{ROOT.as_uri()}"], cwd=tmp_path, check=True)
    [wheel], site = tmp_path.glob("*.whl"), tmp_path / "site"
    subprocess.run([*PIP, "install", *AS_IT_IS, "--target", site, wheel], check=True)
    shipped = {str(path.relative_to(site / "enfold")) for path in (site / "enfold").rglob("*")}
    listed = subprocess.check_output(["git", "ls-tree", "-r", "--name-only", "HEAD"], cwd=ROOT)
    for name in listed.decode().splitlines():
        folder = name.partition("/")[0]
        if folder == "enfold" or folder in shipped:
            assert name.removeprefix("enfold/") in shipped

    # Kernels are known by their source's digest, so the wheel's can use the checkout's.
    for compiled in ROOT.glob("index/**/__pycache__/*.nb[ic]"):
        (folder := site / "enfold" / compiled.parent.relative_to(ROOT)).mkdir(exist_ok=True)
        shutil.copy(compiled, folder)

    def python(*arguments):
        outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
        return subprocess.check_output([sys.executable, *arguments], text=True, **outside)

    assert python("-c", "import enfold.engine as engine; print(engine.__file__)").startswith(
        str(site)
    )
    (tmp_path / "sets.txt").write_text("a b\nb c\n")
    python(site / "bin/enfold", "index", "sets.txt", "--collection", "c")
    reply = json.loads(python(site / "bin/enfold", "search", "c", "c", "--json"))
    assert [hit["id"] for hit in reply["hits"]] == ["2"]
