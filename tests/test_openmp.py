import ctypes
import os
import shutil
import sys

import pytest

from casecast import CasecastError, evaluate, generate_log, openmp


@pytest.fixture
def lightgbm_fails_with(tmp_path, monkeypatch):
    def arrange(message):
        (tmp_path / "lightgbm.py").write_text(f"raise OSError({message!r})")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, "lightgbm", raising=False)

    return arrange


@pytest.mark.parametrize(
    ("platform", "manager", "error", "remedy"),
    [
        ("linux", "apt-get", "libgomp.so.1: cannot open", "Run: sudo apt-get update && sudo apt-get install libgomp1"),
        ("linux", "dnf", "libgomp.so.1: cannot open", "Run: sudo dnf install libgomp"),
        ("linux", "emerge", "libgomp.so.1: cannot open", "Install the package that holds libgomp.so.1."),
        ("darwin", "brew", "Library not loaded: @rpath/libomp.dylib", "Run: brew install libomp"),
        ("win32", "winget", "Could not find module", "Run: winget install Microsoft.VCRedist.2015+.x64"),
    ],
)
def test_each_system_is_told_its_own_command(lightgbm_fails_with, monkeypatch, platform, manager, error, remedy):
    lightgbm_fails_with(error)
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setattr(shutil, "which", lambda name: name == manager)
    monkeypatch.setattr(os, "geteuid", lambda: 1000, raising=False)
    with pytest.raises(CasecastError) as raised:
        openmp.import_lightgbm()
    assert str(raised.value).endswith(remedy)


def test_a_backtest_does_not_blame_the_log_for_the_missing_library(lightgbm_fails_with):
    lightgbm_fails_with("libgomp.so.1: cannot open")
    with pytest.raises(CasecastError, match=r"^LightGBM needs the OpenMP library"):
        evaluate(generate_log(100))


def test_another_failure_is_not_blamed_on_openmp(lightgbm_fails_with, monkeypatch):
    lightgbm_fails_with("libstdc++.so.6: cannot open")
    monkeypatch.setattr(sys, "platform", "linux")
    with pytest.raises(OSError, match="libstdc"):
        openmp.import_lightgbm()


@pytest.mark.parametrize("loaded_last", ["lightgbm", "torch"])
@pytest.mark.parametrize(("platform", "threads"), [("darwin", (1, 1)), ("linux", (2, -1))])
def test_on_macos_pytorch_and_lightgbm_together_take_one_thread_each(monkeypatch, loaded_last, platform, threads):
    torch, library = pytest.importorskip("torch"), openmp.import_lightgbm().basic._LIB
    from casecast.models.neural.training import built

    before, most = torch.get_num_threads(), ctypes.c_int()
    torch.set_num_threads(2)
    library.LGBM_SetMaxThreads(-1)
    monkeypatch.setattr(sys, "platform", platform)
    try:
        openmp.import_lightgbm() if loaded_last == "lightgbm" else built(torch.nn.Identity)
        library.LGBM_GetMaxThreads(ctypes.byref(most))
        assert (torch.get_num_threads(), most.value) == threads
    finally:
        torch.set_num_threads(before)
        library.LGBM_SetMaxThreads(-1)
