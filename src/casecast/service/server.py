"""Starting the service."""

import socket
import sys
import zipfile
from pathlib import Path

import uvicorn

from casecast.errors import CasecastError
from casecast.monitor.alerts import Alerts
from casecast.monitor.live import Monitor
from casecast.progress import note
from casecast.service.app import create_app
from casecast.service.webhook import Webhook

# Requests give up the interpreter at every table operation, and would wait 5 ms each time for work in the background.
SWITCH_INTERVAL = 0.0002  # seconds


def is_model_file(name: str) -> bool:
    path = Path(name).expanduser()
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return path.suffix == ".casecast"
    return zipfile.Path(path, "casecast.json").exists()


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        raise CasecastError(f"Cannot listen on {host}:{port}: {reason}. Choose another --host or --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(monitor: Monitor, listener: socket.socket, token: str | None, prefix: str, webhook: Webhook | None) -> None:
    """Answers requests until the process is told to stop."""
    sys.setswitchinterval(SWITCH_INTERVAL)
    host, port = listener.getsockname()[:2]
    address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    note(f"Serving at {address} (the API: {address}/docs). Events are kept in {monitor.database.name}.")
    app = create_app(monitor, token=token, prefix=prefix, alerts=Alerts(monitor, webhook) if webhook else None)
    config = uvicorn.Config(app, log_level="warning", server_header=False, ws="none")
    uvicorn.Server(config).run([listener])
