"""How often the true next activity is among an LSTM's top one, two and three (Tello-Leal et al., 2018).

The paper's log is not public, so two logs of a like size stand in. Five random folds of cases; the end is a class.
"""

import casecast
from benchmarks.common import public_log, show

LOGS = ("production", "smart_home")


def main() -> None:
    rows = []
    for name in LOGS:
        log = public_log(name).with_attributes([])
        found = casecast.evaluate(log, ["lstm", "neural", "markov"], split="folds", all_closed=True, paths=False)
        rows += [{"log": name} | row for row in found.scores["model", "accuracy", "top_2", "top_3"].to_dicts()]
    show(rows)


if __name__ == "__main__":
    main()
