import json

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from casecast import write_log
from casecast.cli.commands.encode import EncodingName
from casecast.encoding import ENCODINGS


@pytest.fixture(scope="module")
def path(claims, tmp_path_factory):
    write_log(claims, path := tmp_path_factory.mktemp("logs") / "claims.csv")
    return path


def test_encode_prints_a_row_for_each_case(run, path, claims):
    table = pl.read_csv(run("encode", path).out.encode())
    assert table["count of Submit claim"].to_list() == [1] * claims.n_cases


def test_the_sparse_file_holds_what_the_table_does(run, path, tmp_path):
    for name in "x.parquet", "x.npz":
        run("encode", path, "--encoding", "k-gram:k=3", "--by", "prefix", "--targets", "--out", tmp_path / name)
    table, arrays = pl.read_parquet(tmp_path / "x.parquet"), np.load(tmp_path / "x.npz")
    np.testing.assert_array_equal(sparse.load_npz(tmp_path / "x.npz").toarray(), table[arrays["names"].tolist()])
    assert arrays["next_activity"][0] == table["next_activity"][0] == "Check claim"


def test_the_help_names_every_encoding():
    assert all(name in EncodingName.__metadata__[0].help for name in ENCODINGS)


def test_profile_speaks_to_people_and_to_programs(run, path):
    assert "run in parallel" in run("profile", path).out
    assert json.loads(run("profile", path, "--json").out)["size"]["cases"] == 600


def test_causes_speaks_to_people_and_to_programs(run, path):
    assert "If receipt is missing" in run("causes", path, "--outcome", "occurs Send back").out
    assert json.loads(run("causes", path, "--outcome", "duration > 20d", "--json").out)["auc"] > 0.7


@pytest.mark.parametrize(
    "arguments", [("encode", "--encoding", "x"), ("encode", "--targets"), ("causes", "--outcome", "occurs Sned back")]
)
def test_a_mistake_exits_2_without_output(run, path, arguments):
    finished = run(arguments[0], path, *arguments[1:])
    assert (finished.code, finished.out) == (2, "")
