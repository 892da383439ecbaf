"""No process that Enfold starts outlives the user's."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from support import wait_until

ROOT = Path(__file__).parents[1]
COMPILING = """
from enfold.engine.compiling import ahead
from enfold.engine.config import Config
import uncompiled
ahead.compile_when_needed(Config(compile_ahead=True))
uncompiled.one()
input()
"""
COMMAND = "from enfold.cli import main; main()"


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize(
    ("program", "children", "is_killed"),
    [
        ([COMPILING], 1, False),
        ([COMPILING], 1, True),
        ([COMMAND, "compile"], 2, True),
        ([COMMAND, "serve", "--port", "0", "--workers", "2"], 3, True),
    ],
    ids=["background", "background-killed", "compile-killed", "workers-killed"],
)
def test_children_end_with_their_parent(tmp_path, program, children, is_killed):
    (tmp_path / "uncompiled.py").write_text(
        "from enfold.index.jit import kernel\n@kernel\ndef one(): return 1\n"
    )
    # In place of the rehearsals, which end by themselves once all is compiled.
    (tmp_path / "sitecustomize.py").write_text(
        "import functools, sys, time, types\n"
        "endless = types.SimpleNamespace(REHEARSALS=[functools.partial(time.sleep, 600)])\n"
        "sys.modules['enfold.engine.compiling.rehearsals'] = endless\n"
    )
    paths = {"PYTHONPATH": f"{tmp_path}:{ROOT}", "NUMBA_CACHE_DIR": str(tmp_path)}
    options = {"cwd": tmp_path, "env": os.environ | paths, "stdin": subprocess.PIPE}
    started = []
    with psutil.Popen([sys.executable, "-c", *program], **options) as parent:
        try:
            wait_until(lambda: len(parent.children()) >= children)
            started = parent.children(recursive=True)
            if is_killed:
                parent.send_signal(signal.SIGKILL)
            parent.communicate(b"\n")
            wait_until(lambda: not any(map(is_running, started)))
        finally:
            for process in filter(is_running, [parent, *started]):
                process.kill()


def test_only_one_module_starts_programs():
    starting = re.compile(r"Popen\(|subprocess\.(run|call|check_)|os\.(system|spawn)")
    folders = (ROOT / name for name in ("enfold", "index", "model", "service"))
    files = {file.resolve() for folder in folders for file in folder.rglob("*.py")}
    assert {file.name for file in files if starting.search(file.read_text())} == {"children.py"}
