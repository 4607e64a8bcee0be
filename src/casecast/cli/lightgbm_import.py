"""Spares the command a second of start-up."""

import sys


class LightGbmWithoutAdapters:
    """An import hook under which LightGBM loads without the libraries that it only offers adapters for.

    casecast uses none of those adapters. Only the command installs the hook: a program may want them.
    """

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        loading = "lightgbm" in sys.modules and not hasattr(sys.modules["lightgbm"], "train")
        if loading and name in ("sklearn", "pandas", "joblib"):
            raise ModuleNotFoundError(name)
