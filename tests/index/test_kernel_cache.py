from pathlib import Path

from enfold.index import kernel_cache


def test_a_kernel_depends_on_what_its_file_imports_and_on_nothing_else():
    package = Path(kernel_cache.__file__).resolve().parent

    def imports(name):
        files = kernel_cache._with_imports(package / name)
        return {file.relative_to(package).as_posix() for file in files}

    assert {"sparse/scans.py", "bitmaps.py", "jit.py"} <= imports("sparse/counts.py")
    assert "bitmaps.py" in imports("layout.py")  # It imports the module by name.
    assert "verify/vectors.py" not in imports("sparse/counts.py")
