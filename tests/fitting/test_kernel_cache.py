"""A kernel runs whatever the state of Numba's cache."""

import importlib.util
import sys

import numba
import pytest

from em.engine import compilation

SOURCE = """
from em.engine.compilation import Kernel

def add_one(x):
    return x + 1

add_one = Kernel(add_one, SIGNATURE)
"""


@pytest.fixture(params=[None, "(i8,)"])
def load_kernel(request, tmp_path, monkeypatch):
    monkeypatch.setattr(compilation, "_kernels", [])
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    path = tmp_path / "cached_kernel.py"
    path.write_text(SOURCE.replace("SIGNATURE", repr(request.param)))

    def load():
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, path.stem, module)
        spec.loader.exec_module(module)
        return module.add_one

    return load


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("content", [b"", b"not a pickle"])
def test_damaged_cache(load_kernel, tmp_path, pattern, content):
    assert load_kernel()(1) == 2
    (cache_file,) = tmp_path.rglob(pattern)
    cache_file.write_bytes(content)
    assert load_kernel()(2) == 3


def test_no_writable_cache_directory(load_kernel, tmp_path, monkeypatch):
    # A file in place of each directory blocks every user, root included.
    for name in ("cache", "__pycache__", "home"):
        (tmp_path / name).touch()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    assert load_kernel()(1) == 2
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize("load_kernel", ["(i8,)"], indirect=True)
def test_a_server_interprets_until_the_cache_is_filled(load_kernel, tmp_path, monkeypatch):
    monkeypatch.setattr(compilation, "_is_interpreting", True)
    kernel = load_kernel()
    assert not compilation.load_cached_kernels()
    assert kernel(2**70) == 2**70 + 1  # Only the interpreter has such integers.
    assert not list(tmp_path.rglob("*.nbi"))

    load_kernel().load()
    assert compilation.load_cached_kernels()
    assert kernel(2**63 - 1) == -(2**63)
