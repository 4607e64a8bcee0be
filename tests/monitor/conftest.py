from contextlib import closing

import pytest
from databases import database  # noqa: F401


@pytest.fixture
def monitor(database):  # noqa: F811
    pytest.importorskip("sqlalchemy")
    from casecast.monitor.live import Monitor

    with closing(Monitor(database)) as monitor:
        yield monitor
