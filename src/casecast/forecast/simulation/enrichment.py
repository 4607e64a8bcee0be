"""More cases of the rare variants to learn from, simulated by a first model."""

from dataclasses import replace

import numpy as np
import polars as pl

from casecast.forecast.simulation.growth import grown
from casecast.log import EventLog
from casecast.log.variants import variant_ids
from casecast.prediction.event_sampler import wall_clock
from casecast.prediction.predictor import Predictor
from casecast.progress import muted, note
from casecast.survival.history import History
from casecast.survival.status import CLOSED

RARE = 0.02  # a variant is rare with at most this share of the real cases, or with one case
ADDED = 0.25  # cases at most, as a share of the real ones
DRAWN = 3, 30_000  # cases simulated for each real one, and at most


def enriched(history: History, forecaster: Predictor) -> History:
    """The history with simulated cases of variants that it has seldom or never. They begin when real cases did."""
    real, random = history.log, np.random.default_rng(forecaster.seed)
    starts = wall_clock(real.events["timestamp"][real.first])

    def arrivals(count: int) -> tuple[np.ndarray, np.ndarray]:
        return random.integers(len(forecaster.event_sampler.starts), size=count), random.choice(starts, count)

    with muted():
        made = grown(forecaster, min(DRAWN[0] * real.n_cases, DRAWN[1]), arrivals, random)
    # Numbers for names, since a real case may have any name.
    numbers = np.concatenate([real.case_of, real.n_cases + made.case_of])
    both = real.with_events(pl.concat([real.events, made.events]).with_columns(case=pl.Series(numbers).cast(pl.String)))
    variant = variant_ids(both)
    seen = np.bincount(variant[: real.n_cases], history.finished, variant.max() + 1)[variant[real.n_cases :]]
    wanted = np.flatnonzero((seen <= max(RARE * history.finished.sum(), 1)) & (made.days[made.last] <= history.now))
    added = random.permutation(wanted)[: int(ADDED * real.n_cases)]
    note(f"Added {len(added):,} simulated cases of rare variants to the {real.n_cases:,} real ones.")
    log = EventLog.ordered(
        both.cases(np.append(np.arange(real.n_cases), real.n_cases + added)).events, real.read_options
    )
    origin = np.minimum(log.events["case"][log.first].cast(pl.Int64).to_numpy(), real.n_cases)
    finished = {"p_closed": 1.0, "status": CLOSED, "weights": 1.0}
    return replace(history, log=log, **{n: np.append(getattr(history, n), v)[origin] for n, v in finished.items()})
