"""The migration of an `estimator` model from format 1, which held every estimator as a skops file.

A built-in estimator is read as data and converted to arrays. No object of scikit-learn is made, so its version does
not matter.
"""

import io
import json
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from casecast.models.estimator.built_in import as_arrays
from casecast.models.estimator.learner import Learner
from casecast.models.estimator.time_regressor import TimeRegressor
from casecast.models.foreign import Foreign
from casecast.storage.components import assembled

WITHOUT_SPARSE_TAGS = "1.6.0"  # the scikit-learn whose estimators did not say that they take sparse matrices


def migrated(state: dict[str, Any]) -> dict[str, Any]:
    """The model's fields, given them with the dict of attributes in place of each part that holds an estimator."""
    state = dict(state)
    if state.get("classifier"):
        state["classifier"] = _learner(state["classifier"], state["estimator"], state["features"].wide)
    for target, old in state.get("time_regressors", {}).items():
        learner = _learner(old["learner"], state["regressor"], state["features"].wide)
        state["time_regressors"][target] = assembled(TimeRegressor, old | {"learner": learner})
    for setting in "estimator", "regressor":
        if isinstance(state[setting], dict):
            state[setting] = _foreign(state[setting]["estimator"])
    return state


def _learner(old: dict[str, Any], given: Any, wide: bool) -> Any:
    """`given` is the model's setting: the name of a built-in estimator, or else the user's own."""
    if isinstance(given, str):
        attributes = _read_skops(old["estimator"])
        predictor: Any = as_arrays(attributes)
        is_linear = "steps" in attributes
        classes = (attributes["steps"][-1][1] if is_linear else attributes).get("classes_")
        sparse, allow_nan, version = given != "boosting", not is_linear, attributes["_sklearn_version"]
    else:
        from sklearn.utils import get_tags

        predictor = _foreign(old["estimator"])
        with predictor.naming_the_version():
            takes, classes = get_tags(predictor.estimator).input_tags, getattr(predictor.estimator, "classes_", None)
        sparse, allow_nan, version = takes.sparse, takes.allow_nan, predictor.version
    form = {"sparse": sparse and wide and version != WITHOUT_SPARSE_TAGS, "allow_nan": allow_nan}
    return assembled(Learner, {"predictor": predictor, "classes": classes, "empty_columns": old["blank"]} | form)


def _foreign(data: bytes) -> Any:
    version = next(_versions(_read_skops(data)), None)
    return assembled(Foreign, {"estimator": data, "version": version, "probe": None, "sparse": False, "answers": None})


def _versions(value: Any) -> Iterator[str]:
    """The version that scikit-learn wrote into each of its own estimators within a value."""
    if isinstance(value, dict) and "_sklearn_version" in value:
        yield value["_sklearn_version"]
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _versions(member)


def _read_skops(data: bytes) -> Any:
    """A skops file as plain data: each object is the dict of its attributes, and what is not data is None."""

    def read(node: dict[str, Any]) -> Any:
        match node["__loader__"]:
            case "JsonNode":
                return json.loads(node["content"])
            case "NdArrayNode" if node["type"] == "numpy":
                return np.load(io.BytesIO(archive.read(node["file"])), allow_pickle=False)
            case "ListNode" | "TupleNode":
                return [read(item) for item in node["content"]]
            case "DictNode":
                return {name: read(item) for name, item in node["content"].items()}
            case "ObjectNode" | "TreeNode" if node.get("content"):
                return read(node["content"])
        return None

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return read(json.loads(archive.read("schema.json")))
