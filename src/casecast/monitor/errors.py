"""The errors to which the service answers with a status of their own."""

from casecast.errors import CasecastError


class NotReady(CasecastError):
    """There is no model, or no event, to forecast from yet."""


class NotFound(CasecastError):
    """There is no such case, event, upload or model."""


class Unconfirmed(CasecastError):
    """An upload looks like a mistake, and is stored only if it is sent again as confirmed."""

    def __init__(self, doubt: str) -> None:
        super().__init__(f"{doubt} Nothing was stored. If the export is right, send it as confirmed.")
        self.doubt = doubt


class Unavailable(CasecastError):
    """The database is down, locked or read-only. Nothing was written."""
