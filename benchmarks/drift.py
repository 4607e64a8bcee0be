"""Drift detection: F1 on logs with known changes, and alarms on logs that have none."""

from benchmarks.common import LOGS, show
from benchmarks.drifting import PATTERNS, drifting_log
from casecast import EventLog, generate_log, read_log
from casecast.insight.drift import DriftWatch, detect_drift

CHANGE_POINTS = {"bose": [1200, 2400, 3600, 4800], "ceravolo": [500], "ostovar": [1000, 2000]}
TOLERANCE = 200  # cases


def f1(results: list[tuple[list[int], list[int]]]) -> float:
    """Over (found, true) positions of several logs. A true change is matched by at most one that is found."""
    hits = sum(any(abs(one - point) <= TOLERANCE for one in found) for found, true in results for point in true)
    return 2 * hits / sum(len(found) + len(true) for found, true in results)


def positions(log: EventLog) -> dict[str, list[int]]:
    changes = {"batch": detect_drift(log).changes, "stream": DriftWatch().replay(log)}
    return {way: [change.position for change in found] for way, found in changes.items()}


def score(title: str, results: list[tuple[dict[str, list[int]], list[int]]]) -> dict:
    scores = {f"F1, {way}": f1([(found[way], true) for found, true in results]) for way in ("batch", "stream")}
    return {"logs": title, "count": len(results)} | scores


def main() -> None:
    public = {
        path.name.split(".")[0]: (positions(read_log(path)), CHANGE_POINTS[path.name.split(".")[0].split("_")[0]])
        for path in sorted((LOGS / "drift").glob("*.xes.gz"))
    }
    show([{"log": name, "true": str(true), "found": str(found["batch"])} for name, (found, true) in public.items()])
    rows = [score("public", list(public.values()))]
    patterns = [name for name in PATTERNS if name != "none"] * 2
    for noise in 0.0, 0.2:
        logs = (drifting_log(name, noise=noise, seed=1000 + seed) for seed, name in enumerate(patterns))
        rows.append(score(f"generated, {noise:.0%} noisy cases", [(positions(log), [500]) for log in logs]))
    show(rows)

    steady = {
        "claims": (generate_log(2000, seed=1000 + seed) for seed in range(20)),
        "random processes": (drifting_log("none", noise=0.1, seed=2000 + seed) for seed in range(20)),
    }
    rows = []
    for title, logs in steady.items():
        found = [positions(log) for log in logs]
        quiet = {f"no alarm, {way}": sum(not one[way] for one in found) for way in ("batch", "stream")}
        rows.append({"logs that do not change": title, "count": len(found)} | quiet)
    show(rows)


if __name__ == "__main__":
    main()
