"""Evidence that an attribute was filled in together with one that is known to hold hindsight."""

import re

import numpy as np

from casecast.io import headers
from casecast.leakage.case_futures import MIN_CASES, CaseFutures, CaseValue

PARTICIPLE = re.compile(r"(?P<stem>[a-z]{3,}?)(?:(?<=([a-z]))\2|i)?ed")  # clos-ed, ship-ped, verif-ied


def depends_on_leak(cases: CaseFutures, value: CaseValue, source: CaseValue) -> bool:
    """Whether an attribute is stuck at its default wherever a hindsight column is blank."""
    blank, codes = source.blank[cases.alike], value.coarse_codes[cases.alike]
    if not value.repeated or not MIN_CASES <= blank.sum() <= len(blank) / 2:
        return False
    there, elsewhere = (np.bincount(codes[part], minlength=codes.max() + 1) / part.sum() for part in (blank, ~blank))
    absent = (there <= 0.02 * elsewhere) & (elsewhere * blank.sum() >= 15)
    absent[0] = False  # never to be blank where a leak is blank is no sign of being filled in with it
    return bool(0.1 < elsewhere[absent].sum() < 0.9 and np.sort(there)[-2:].sum() > 0.98)


def names_same_step(cases: CaseFutures, value: CaseValue, source: CaseValue) -> bool:
    """Whether an attribute and a hindsight date are both named after a step as done: `closed_code` and `closed_at`.

    This is the one test of names. In an export of finished cases, a closing code leaves no trace in the values.
    """
    own, other = (set(headers.words(each.series.name).split()) for each in (value, source))
    stems = tuple(match["stem"] for word in own & other if (match := PARTICIPLE.fullmatch(word)))
    return bool(stems and value.repeated) and any(
        word.startswith(stems) for activity in cases.log.activities for word in headers.words(activity).split()
    )
