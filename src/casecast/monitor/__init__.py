"""Keeping a model right while events arrive: the store, the scores of past forecasts, and renewal.

`renew` needs no database. `casecast.monitor.live.Monitor` does, and so it needs the `serve` extra.
"""

from casecast.monitor.renewal import Renewal, renew

__all__ = ["Renewal", "renew"]
