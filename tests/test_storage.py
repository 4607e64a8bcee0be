import io
import json
import zipfile
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from casecast import CasecastError, Forecaster, storage


class Box(storage.Stored):
    def __init__(self, content):
        self.content, self._cache = content, object()


@pytest.fixture(scope="module")
def model(claims):
    return storage.dumps(Forecaster().fit(claims))


def rewritten(data, change):
    """The model file with its manifest passed through `change`."""
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name).decode()) if name == "casecast.json" else old.read(name))
    return file.getvalue()


def test_values_come_back_as_they_were_and_caches_do_not():
    plain = {1: (None, True, 2.5, float("inf")), "a": [b"\0", datetime(2024, 1, 1, tzinfo=UTC)]}
    array, table = np.arange(6).reshape(2, 3).T, pl.DataFrame({"x": ["y"]})
    box = storage.load(storage.dumps(Box([plain, array, table])))
    assert box.content[0] == plain
    assert np.array_equal(box.content[1], array)
    assert box.content[2].equals(table)
    assert not hasattr(box, "_cache")


def test_a_foreign_object_is_refused_rather_than_pickled():
    with pytest.raises(CasecastError, match="cannot hold a range"):
        storage.dumps(Box(range(3)))


@pytest.mark.parametrize("name", ["os:system", "subprocess:Popen", "casecast.cli:main", "casecast.__main__:main"])
def test_a_file_can_name_only_stored_classes(name):
    data = rewritten(
        storage.dumps(Box(1)), lambda text: json.dumps({"format": 1, "content": {"object": [name, {"dict": []}]}})
    )
    with pytest.raises(CasecastError, match="not part of casecast"):
        storage.load(data)


def test_a_newer_format_is_refused(model):
    with pytest.raises(CasecastError, match="newer casecast"):
        Forecaster.load(rewritten(model, lambda text: text.replace('"format": 1', '"format": 99', 1)))


def test_a_file_that_unpacks_past_the_limit_is_refused(model, monkeypatch):
    monkeypatch.setattr(storage, "MAX_BYTES", 1000)
    with pytest.raises(CasecastError, match="limit"):
        Forecaster.load(model)


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_a_damaged_file_is_refused_or_whole(model, where, flip, cut):
    place = int(where * len(model))
    damaged = model[:place] if cut else model[:place] + bytes([model[place] ^ flip]) + model[place + 1 :]
    try:
        loaded = Forecaster.load(damaged)
    except CasecastError:
        return
    assert storage.dumps(loaded) == model
