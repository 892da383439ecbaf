import importlib
import sys
import tomllib
from pathlib import Path

import numba
import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from enfold.index import kernel_cache


def test_a_kernel_depends_on_what_its_file_imports_and_on_nothing_else():
    package = Path(kernel_cache.__file__).resolve().parent

    def imports(name):
        files = kernel_cache._with_imports(package / name)
        return {file.relative_to(package).as_posix() for file in files}

    assert {"search/columns.py", "lines.py", "jit.py"} <= imports("search/run.py")
    assert "bitmaps.py" in imports("planes.py")  # It imports the module by name.
    assert "verify/vectors.py" not in imports("search/run.py")


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.syspath_prepend(tmp_path)
    file = tmp_path / "doubling.py"
    file.write_text("from enfold.index.jit import kernel\n@kernel\ndef times(x): return 2 * x\n")
    yield file
    sys.modules.pop("doubling")


def started_anew():
    """What the kernel gives for 21, and whether it had to be compiled."""
    kernel_cache._digest.cache_clear()
    sys.modules.pop("doubling", None)
    times = importlib.import_module("doubling").times
    return times(21), bool(times.stats.cache_misses)


def test_a_damaged_or_outdated_kernel_is_compiled_again(source):
    assert [started_anew(), started_anew()] == [(42, True), (42, False)]
    [file] = source.parent.rglob("*.nbc")
    whole = file.read_bytes()
    code = whole.index(b"\x7fELF") + 64
    for damaged in (
        b"",
        whole[:-20],
        bytes(len(whole)),
        whole[:code] + b"\xcc" + whole[code + 1 :],
    ):
        file.write_bytes(damaged)
        assert [started_anew(), started_anew()] == [(42, True), (42, False)]
    source.write_text(source.read_text().replace("2 *", "10 *"))
    assert [started_anew(), started_anew()] == [(210, True), (210, False)]


def test_a_kernel_that_cannot_be_saved_still_runs(source):
    started_anew()
    [file] = source.parent.rglob("*.nbc")
    file.unlink()
    file.mkdir()
    assert started_anew() == (42, True)


def test_no_numba_is_allowed_whose_private_methods_are_untested():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    [allowed] = (one for one in map(Requirement, project["dependencies"]) if one.name == "numba")
    tested = Version(numba.__version__)
    assert tested in allowed.specifier
    assert f"{tested.major}.{tested.minor + 1}" not in allowed.specifier
