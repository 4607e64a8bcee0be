import io
import json
import zipfile
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from casecast import CasecastError, Forecaster, storage
from casecast.models.boosted.successors import Successors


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
    with pytest.raises(CasecastError, match="not part of this casecast"):
        storage.load(rewritten(storage.dumps(Box(1)), lambda text: text.replace("own:Box", name)))


def test_a_newer_format_is_refused(model):
    with pytest.raises(CasecastError, match="newer casecast"):
        Forecaster.load(rewritten(model, lambda text: text.replace('"format": 2', '"format": 99', 1)))


def test_a_file_that_unpacks_past_the_limit_is_refused(model, monkeypatch):
    monkeypatch.setattr(storage.archive, "MAX_BYTES", 1000)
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


def test_a_file_names_no_module_and_names_its_arrays_by_their_fields(model):
    with zipfile.ZipFile(io.BytesIO(model)) as archive:
        manifest, arrays = (
            archive.read("casecast.json").decode(),
            safetensors.numpy.load(archive.read("arrays.safetensors")),
        )
    assert "casecast" not in manifest
    assert json.loads(manifest)["content"]["settings"]["model"]["kind"] == "model/boosted"
    assert "root/model/successors/table" in arrays


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ('"back_off": 15.0, ', "", "lacks its field 'back_off'"),
        ('"back_off"', '"fall_back"', "has no field 'fall_back'"),
        ('"back_off": 15.0', '"back_off": "much"', "'back_off' of 'boosted/successors' cannot be a str"),
        ('"kind": "paths", "version": 1', '"kind": "paths", "version": 99', "Upgrade casecast"),
    ],
)
def test_each_component_is_checked_on_loading(model, old, new, fault):
    with pytest.raises(CasecastError, match=fault):
        Forecaster.load(rewritten(model, lambda text: text.replace(old, new)))


def test_retuning_a_constant_changes_new_models_alone(model, claims, monkeypatch):
    before = Forecaster.load(model).predict(claims)
    monkeypatch.setattr(Successors, "back_off", 500.0)
    assert Forecaster.load(model).predict(claims).equals(before)
    assert not Forecaster().fit(claims).predict(claims).equals(before)


def test_a_users_class_may_move_and_two_of_one_name_are_told_apart():
    def defined_in(module):
        return type("Twin", (storage.Stored,), {"__module__": module})

    first, second = defined_in("first"), defined_in("second")
    assert [type(storage.load(storage.dumps(cls()))) for cls in (first, second)] == [first, second]
    moved = rewritten(storage.dumps(first()), lambda text: text.replace('"origin": ', '"origin": 1'))
    assert type(storage.load(moved)) is second
