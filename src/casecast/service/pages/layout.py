"""What all pages share: the templates, the frame around them, and the page of a mistake."""

from functools import cache
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from jinja2 import ChoiceLoader, PackageLoader
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from casecast.durations import in_words
from casecast.report import markup
from casecast.report.pages import hash_of, worklist_script

PAGES = {"Worklist": "./", "Planning": "planning", "Changes": "changes", "Model": "model", "Data": "data"}
PAGES |= {"Settings": "setup"}
HAS = "casecast-has"  # the header of a poll, with the version of the data that the page has
_OWN = PackageLoader("casecast.service")
_TEMPLATES = markup.TEMPLATES.overlay(loader=ChoiceLoader([_OWN, PackageLoader("casecast.report")]))
_TEMPLATES.filters = _TEMPLATES.filters | {"in_words": in_words}
_TEMPLATES.filters |= {words.__name__: words for words in (markup.count, markup.percent, markup.day, markup.minute)}
_TITLES = {404: "Not found", 401: "The token is needed", 403: "Not allowed", 503: "The database is not available"}


@cache
def _assets(with_worklist: bool) -> dict[str, str]:
    style, service, upload = (
        Markup(_OWN.get_source(_TEMPLATES, name)[0]) for name in ("service.css", "service.js", "upload.js")
    )
    cases = worklist_script() if with_worklist else markup.asset("words.js") + markup.asset("case.js")
    script = cases + service + upload
    style = markup.asset("figure.css") + markup.asset("page.css") + style
    return {"style": style, "script": script, "script_hash": hash_of(script)}


def fragment(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def page(request: Request, template: str, title: str, status: int = 200, /, **values: Any) -> Response:
    """Every link is relative, so the pages work under any path prefix.

    `data` is JSON for the script, and `version` tells it from other data. A poll whose page has that gets none.
    """
    frame: dict[str, Any] = {"work": None, "notices": (), "data": "", "version": "", "root": ""} | values
    kind = template + "+" * bool(frame["version"])
    if request.headers.get(HAS) == frame["version"]:
        frame["data"] = ""
    query = urlencode({name: value for name in ("as_of", "deadline") if (value := request.query_params.get(name))})
    frame |= {"title": title, "kind": kind, "pages": PAGES, "query": query * (status == 200)}
    html = fragment(template, whole=HAS not in request.headers, **_assets(kind == "board.html+"), **frame)
    return HTMLResponse(html, status)


def mistake(request: Request, status: int, detail: Any, words: str | None = None) -> Response:
    """A page for a browser that asked for one, and JSON for a program. `words` are for a `detail` that is not text."""
    if "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"detail": detail}, status)
    if status == HTTPStatus.NOT_FOUND and detail == HTTPStatus.NOT_FOUND.phrase:
        detail = "There is no such page."
    depth = request.scope["path"].removeprefix(request.scope.get("root_path", "")).count("/") - 1
    title = _TITLES.get(status, "That did not work")
    return page(request, "mistake.html", title, status, detail=words or detail, root="../" * depth)
