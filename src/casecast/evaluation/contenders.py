"""Variations of a model to backtest side by side: by encoding, and without each group of features."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from casecast.encoding import make_encoding


def varied(models: Sequence[Any], *, encodings: Sequence[str] = (), ablate: bool = False) -> dict[str, Any]:
    """The models by label, for `evaluate`.

    An `estimator` comes once for each of the `encodings`. With `ablate`, `boosted` also comes without each group.

    >>> from casecast.models import make_model
    >>> list(varied([make_model("boosted", groups=["last", "time"])], ablate=True))
    ['boosted', 'without last', 'without time']
    """
    for name in encodings:
        make_encoding(name)  # a misspelt one is refused before any is backtested
    labelled: dict[str, Any] = {}
    for model in models:
        if encodings and model.name == "estimator":
            labelled |= {name: dataclasses.replace(model, encoding=name) for name in encodings}
        else:
            labelled[model.name] = model
        if ablate and model.name == "boosted":
            for group in model.groups:
                rest = [other for other in model.groups if other != group]
                labelled[f"without {group}"] = dataclasses.replace(model, groups=rest)
    return labelled
