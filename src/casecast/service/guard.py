"""Who may talk to the service: this machine alone, or whoever has the token; and never another web site."""

import base64
import binascii
import hmac
import ipaddress
import re

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from casecast.errors import CasecastError
from casecast.service.pages.layout import mistake

SHORTEST_TOKEN = 16
_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"content-security-policy", b"frame-ancestors 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


def is_loopback(host: str) -> bool:
    """
    >>> [is_loopback(host) for host in ("localhost", "[::1]", "127.0.0.1", "0.0.0.0", "localhost.example")]
    [True, True, True, False, False]
    """
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_exposure(host: str, token: str | None) -> None:
    mend = f"Set CASECAST_TOKEN to a secret of at least {SHORTEST_TOKEN} letters and digits."
    if token is None and not is_loopback(host):
        raise CasecastError(f"Listening on {host!r} lets other machines in, so it needs a token. {mend}")
    if token is not None and not re.fullmatch(rf"[!-~]{{{SHORTEST_TOKEN},}}", token):
        raise CasecastError(f"The token is too short, or has spaces or accents in it. {mend}")


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", []), *_HEADERS]
            await send(message)

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = (request := Request(scope)).headers
        host = headers.get("host", "")
        # A site whose name was pointed at 127.0.0.1 is its own origin, so only its Host header gives it away.
        local = is_loopback(re.sub(r":\d+$", "", host)) and is_loopback((scope.get("client") or [""])[0])
        if self.token is None and not local:
            return mistake(request, 403, "Without a token, the service answers only at localhost.")
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        link = scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}") or (foreign and not link):
            return mistake(request, 403, "Requests from other web sites are refused.")
        if self.token and not hmac.compare_digest(_secret(headers.get("authorization", "")), self.token.encode()):
            detail = "Send the token as 'Authorization: Bearer TOKEN'. In a browser, it is the password."
            refusal = mistake(request, 401, detail)
            refusal.headers["WWW-Authenticate"] = 'Basic realm="casecast"'
            return refusal
        return None


def _secret(authorization: str) -> bytes:
    scheme, _, value = authorization.encode("latin-1").partition(b" ")
    try:
        return base64.b64decode(value).partition(b":")[2] if scheme.lower() == b"basic" else value.strip()
    except binascii.Error:
        return b""
