"""LightGBM needs the system's OpenMP library, which pip cannot install, and which PyTorch's own can clash with."""

import os
import shutil
import sys
from threading import Lock
from types import ModuleType

from casecast.errors import NotInstalled

LINUX_PACKAGES = {
    "apt-get": ["update", "install libgomp1"],
    "dnf": ["install libgomp"],
    "microdnf": ["install libgomp"],
    "yum": ["install libgomp"],
    "zypper": ["install libgomp1"],
    "apk": ["add libgomp"],
}
_importing = Lock()  # a thread that waits for another's failing import would be given the half-made module


def import_lightgbm() -> ModuleType:
    """Imports LightGBM, or says in one line how to install the library that it lacks."""
    try:
        with _importing:
            import lightgbm
    except OSError as error:
        # Windows does not name the missing library.
        if sys.platform == "win32" or any(name in str(error) for name in ("libgomp", "libomp")):
            raise NotInstalled(f"LightGBM needs the OpenMP library, which this system lacks. {_remedy()}") from None
        raise
    avoid_clash()
    return lightgbm


def avoid_clash() -> None:
    """On macOS, holds PyTorch and LightGBM to one thread each once both are loaded.

    Each loads its own copy of OpenMP there, whose worker threads crash in either order of import (LightGBM's issue
    6595, PyTorch's 121101). With one thread there are no workers.
    """
    if sys.platform == "darwin" and {"torch", "lightgbm"} <= sys.modules.keys():
        # Importing waits for a thread that is still loading them.
        import torch
        from lightgbm.basic import _LIB

        torch.set_num_threads(1)
        _LIB.LGBM_SetMaxThreads(1)  # unlike the setting `num_threads`, this holds for loading a model too


def _remedy() -> str:
    if sys.platform == "darwin":
        return "Run: brew install libomp"
    if sys.platform == "win32":
        return "Run: winget install Microsoft.VCRedist.2015+.x64"
    sudo = "sudo " if os.geteuid() else ""
    for manager in filter(shutil.which, LINUX_PACKAGES):
        return "Run: " + " && ".join(f"{sudo}{manager} {step}" for step in LINUX_PACKAGES[manager])
    return "Install the package that holds libgomp.so.1."
