"""The default model's features."""

from collections.abc import Sequence

from casecast.encoding.algebra import Encoding, Union
from casecast.encoding.attributes import Codes, Dates, Numbers
from casecast.encoding.dimensions import Activities, ActivityCode, Timing
from casecast.encoding.groups import Back, ByPrefix
from casecast.encoding.parts import Dimension, Filter, Group, Valuation
from casecast.encoding.valuations import Count, DaysSince, DaysUntil, Latest
from casecast.errors import unknown

_FEATURES: dict[str, list[tuple[Dimension, Group, Valuation]]] = {
    "last": [(ActivityCode(), Back(steps), Latest()) for steps in range(4)],
    "counts": [(Activities(limit=24), ByPrefix(), Count())],
    "since": [(Activities(limit=12), ByPrefix(), DaysSince())],
    "time": [
        (Timing(["step", "age", "hour of day", "day of week"]), ByPrefix(), Latest()),
        (Timing(["wait"]), Back(0), Latest()),
        (Timing(["wait"]), Back(1), Latest()),
    ],
    "attributes": [
        (Numbers(), ByPrefix(), Latest()),
        (Dates(), ByPrefix(), DaysUntil()),
        (Codes(), ByPrefix(), Latest()),
    ],
}
GROUPS = tuple(_FEATURES)


def default_features(groups: Sequence[str] = GROUPS, *, untimed: bool = False) -> Union:
    """The features of these groups, in the order of `GROUPS`. With "last", column 0 is the last activity's code.

    >>> from casecast import generate_log
    >>> features = default_features(["last", "attributes"]).fit(generate_log(100))
    >>> features.names[3:], features.categorical
    (['fourth-last activity', 'amount', 'resource', 'department', 'receipt'], [0, 1, 2, 3, 5, 6, 7])
    >>> features.describe(7, 1)
    'receipt is missing'
    """
    for group in groups:
        if group not in GROUPS:
            raise unknown("group of features", group, GROUPS)
    groups = [group for group in groups if not (untimed and group in ("since", "time"))]
    return Union([Encoding(Filter(), *parts) for group in GROUPS if group in groups for parts in _FEATURES[group]])
