"""Prefix encodings against SkPM's on bpic2012, and their memory on bpic2015_1.

Each side starts from its own parsed log and ends with the same matrix, which is checked. SkPM encodes numbers
only, so it is timed with and without the one-hot step that it needs first.
"""

import json
import subprocess
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np

from benchmarks.common import PEER_PYTHON, public_log, seconds, show
from casecast.encoding import ENCODINGS, make_encoding

RACES = {
    "last-n": "Windowing(n=3)",
    "activity-profile": "Aggregation(method='sum')",
    "frequency": "Aggregation(method='mean')",
}
PEER = """
import json, sys, timeit
import numpy as np, pandas as pd
from sklearn.preprocessing import OneHotEncoder
from skpm import to_event_log
from skpm.sequence_encoding import Aggregation, Windowing

flat = pd.read_parquet(sys.argv[1])
log = to_event_log(flat.set_axis(["case:concept:name", "concept:name", "time:timestamp"], axis=1))
def one_hot():
    encoder = OneHotEncoder(sparse_output=False, dtype=np.float32).set_output(transform="pandas")
    return encoder.fit_transform(flat[["activity"]]).set_index(log.index)
def best(work):
    first = timeit.timeit(work, number=1)
    return min([first, *timeit.repeat(work, number=1, repeat=2 * (first < 2))])
hot, results = one_hot(), {}
steps = {"last-n": Windowing(n=3), "activity-profile": Aggregation("sum"), "frequency": Aggregation("mean")}
for name, step in steps.items():
    totals = np.sort(np.nansum(step.fit_transform(hot).to_numpy(float), axis=0))
    results[name] = {"seconds": best(lambda: step.fit_transform(hot)), "totals": totals.tolist()}
print(json.dumps({"one_hot": best(one_hot), "steps": results}))
"""


def race() -> None:
    log = public_log("bpic2012").with_attributes([])
    with tempfile.TemporaryDirectory() as folder:
        log.events.sort("case", maintain_order=True).write_parquet(events := Path(folder) / "events.parquet")
        peer = json.loads(subprocess.run([PEER_PYTHON, "-c", PEER, events], stdout=subprocess.PIPE, check=True).stdout)
    rows = []
    for name, rival in RACES.items():

        def encode(name: str = name) -> np.ndarray:
            fresh = log.with_events(log.events)  # nothing cached
            return make_encoding(name).fit(fresh).dense(fresh)

        theirs, ours = peer["steps"][name], seconds(encode, 3)
        np.testing.assert_allclose(np.sort(encode().sum(axis=0, dtype=float)), theirs["totals"], rtol=1e-5)
        rows.append(
            {
                "encoding": name,
                "SkPM": rival,
                "seconds": ours,
                "SkPM seconds": theirs["seconds"] + peer["one_hot"],
                "times as fast": (theirs["seconds"] + peer["one_hot"]) / ours,
                "without one-hot": theirs["seconds"] / ours,
            }
        )
    show(rows)


def memory() -> None:
    log, rows = public_log("bpic2015_1").with_attributes(["org:resource"]), []
    make_encoding("time").fit(log).sparse(log)  # so that importing SciPy is not counted
    for name in ENCODINGS:
        encoding = make_encoding(name).fit(log)
        tracemalloc.start()
        matrix = encoding.matrix(log)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        held = matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes if encoding.wide else matrix.nbytes
        megabytes = {"MB": held / 1e6, "peak MB": peak / 1e6, "dense MB": 4 * len(log) * len(encoding.names) / 1e6}
        rows.append({"encoding": name, "columns": len(encoding.names), "sparse": encoding.wide} | megabytes)
    show(rows)


if __name__ == "__main__":
    race()
    memory()
