import threading
from contextlib import closing

import pytest

from casecast import Forecaster


@pytest.fixture
def monitor(tmp_path):
    pytest.importorskip("fastapi")
    from casecast.monitor.live import Monitor

    with closing(Monitor(tmp_path / "casecast.db", template=Forecaster("last-activity"))) as monitor:
        yield monitor
        for thread in threading.enumerate():
            if thread.name == "backtest":
                thread.join()


@pytest.fixture
def client_of(monitor):
    """A client calls the app in this process: no address here is ever contacted."""
    from fastapi.testclient import TestClient

    from casecast.service.app import create_app

    def made(token=None, peer="127.0.0.1", **settings):
        app = create_app(monitor, token=token, look_every=None, **settings)
        return TestClient(app, "http://localhost:8000", client=(peer, 1))

    return made


@pytest.fixture
def client(client_of):
    return client_of()


@pytest.fixture
def loaded(client, monitor, claims):
    monitor.upload(claims)
    monitor.look()
    return client
