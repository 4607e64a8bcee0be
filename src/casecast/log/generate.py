"""A made-up expense-claim process whose truth is known, for the demo, the tests and the benchmarks.

- A claim without a receipt is sent back far more often, and may be sent back again.
- The budget check and the policy check run in parallel.
- A claim above 1,000 goes on to the director, who is slow. Other claims never do.
- Approval takes three times as long in the Research department.
- People work from 9 to 17, Monday to Friday. One case in a hundred is forgotten after its first check.
"""

from datetime import UTC, datetime

import numpy as np
import polars as pl

from casecast.log.eventlog import DAY, EventLog

MONDAY = datetime(2024, 1, 1, tzinfo=UTC)
HOURS = 8  # working hours in a day
STAFF = ["Desk 1", "Desk 2", "Desk 3", "Desk 4"]


def generate_log(cases: int = 2000, *, seed: int = 0, days: int = 365, finished: bool = False) -> EventLog:
    """A log of the made-up claims process that this module describes.

    Args:
        cases: How many claims.
        seed: The same seed gives the same log.
        days: The period over which they arrive. The log stops on its last day.
        finished: Lets the log run on after that day.

    >>> generate_log(100).attributes
    ['resource', 'amount', 'department', 'receipt']
    """
    random = np.random.default_rng(seed)
    horizon = days * 5 / 7 * HOURS
    clock = np.sort(random.uniform(0, horizon, cases))  # working hours since MONDAY
    amount = np.round(random.lognormal(6, 1, cases), 2)
    department = random.choice(3, cases, p=[0.45, 0.3, 0.25])
    receipt = random.random(cases) < 0.75
    parts: list[pl.DataFrame] = []

    def happen(activity: str, who: np.ndarray, hours: float | np.ndarray) -> None:
        clock[who] += (hours * random.lognormal(0, 0.6, cases))[who]
        step = pl.DataFrame({"number": np.flatnonzero(who), "hours": clock[who]})
        parts.append(step.with_columns(activity=pl.lit(activity)))

    def some(who: np.ndarray, chance: float | np.ndarray) -> np.ndarray:
        return who & (random.random(cases) < chance)

    going = np.ones(cases, dtype=bool)
    happen("Submit claim", going, 0)
    happen("Check claim", going, 6)
    going = some(going, 0.99)
    returned = some(going, np.where(receipt, 0.08, 0.75))
    while returned.any():
        happen("Send back", returned, 2)
        happen("Resubmit claim", returned, 30)
        happen("Check claim", returned, 6)
        returned = some(returned, 0.25)

    fork = clock.copy()
    happen("Check budget", going, 10)
    joined, clock[:] = clock.copy(), fork
    happen("Check policy", going, 12)
    np.maximum(clock, joined, out=clock)

    rejected = some(going, np.where(receipt, 0.05, 0.25))
    happen("Reject claim", rejected, 8)
    going &= ~rejected
    happen("Approve claim", going, np.where(department == 2, 36, 12))
    happen("Approve by director", going & (amount > 1000), 50)
    happen("Pay claim", going, 20)

    events = pl.concat(parts)
    number = events["number"].to_numpy()
    workday, hour = np.divmod(events["hours"].to_numpy(), HOURS)
    calendar_days = workday // 5 * 7 + workday % 5 + (9 + hour) / 24
    table = events.select(
        case=pl.format("Claim {}", pl.col("number") + 1),
        activity="activity",
        timestamp=(pl.lit(MONDAY) + pl.Series(calendar_days * DAY).cast(pl.Duration("us"))).dt.truncate("1s"),
        resource=pl.Series(STAFF)[random.integers(len(STAFF), size=len(number))],
        amount=amount[number],
        department=pl.Series(["Sales", "Operations", "Research"])[department[number]],
        receipt=pl.Series(["missing", "attached"])[receipt[number].astype(np.int8)],
    )
    return EventLog.ordered(table if finished else table.filter(events["hours"] <= horizon))
