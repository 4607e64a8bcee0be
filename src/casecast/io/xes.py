"""A streaming reader of XES (IEEE 1849). It holds the values, never the XML text or its tree."""

from array import array
from typing import IO, Any
from xml.parsers import expat

import numpy as np
import polars as pl

from casecast.errors import CasecastError
from casecast.io.table import FORMATS, OCEL, Table, check_width, distinct_names
from casecast.progress import note, warn

MAX_DEPTH = 100
CASE = "case:concept:name"
RENAMED = "casecast:column:"
"""The start of a log attribute whose key ends in an attribute's key, and whose value is that attribute's real name."""
_CHUNK = 1 << 16  # bytes
_MAX_TAG = 8 << 20  # bytes; expat holds a tag whole, and scans it again for each chunk
_BATCH = 200_000  # words held as Python objects at a time
_CUT_SHORT = {expat.errors.codes[getattr(expat.errors, f"XML_ERROR_{n}")] for n in ("NO_ELEMENTS", "UNCLOSED_TOKEN")}


class _Records:
    """The attributes of events or of traces, and where each record's begin."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.words: list[str] = []
        """Four for each attribute, as expat gives them: 'key', its key, 'value', its value."""
        self.begins: list[int] = []
        self.frames: list[pl.DataFrame] = []
        self.seen: set[str] = set()

    def flush(self) -> None:
        """Turns the records so far, which must be complete, into a frame."""
        count = len(self.begins)
        rows = np.repeat(np.arange(count), np.diff([*self.begins, len(self.words)]) // 4)
        keys, values = (pl.Series(self.words[place::4], dtype=pl.String) for place in (1, 3))
        values = values.str.strip_chars().replace("", None).extend_constant(None, 1).rechunk()
        distinct = keys.unique(maintain_order=True)
        self.seen.update(distinct)
        check_width(len(self.seen), self.name)
        columns = [pl.Series("", np.zeros(count, dtype=bool))]  # gives a frame without attributes its height
        codes = keys.cast(pl.Enum(distinct)).to_physical().to_numpy()
        for code, key in enumerate(distinct):
            found, places = np.flatnonzero(codes == code), np.full(count, len(keys), dtype=np.uint32)
            places[rows[found]] = found
            columns.append(values.gather(places).alias(f"={key}"))
        self.frames.append(pl.DataFrame(columns))
        self.words.clear()
        self.begins.clear()

    def frame(self, prefix: str, renamed: dict[str, str]) -> pl.DataFrame:
        self.flush()
        frame = pl.concat(self.frames, how="diagonal").rechunk()
        frame.columns = ["", *distinct_names([prefix + renamed.get(name[1:], name[1:]) for name in frame.columns[1:]])]
        return frame


def _in_order(attributes: list[str]) -> list[str]:
    """The four words of an element that gives them in another order; none if it has no key or no value."""
    named = dict(zip(attributes[::2], attributes[1::2], strict=True))
    return ["key", named["key"], "value", named["value"]] if {"key", "value"} <= named.keys() else []


def read_xes(stream: IO[bytes], name: str) -> Table:
    """A row per event. A trace's attributes are named `case:KEY`; what is nested in an attribute is passed over."""
    events, traces = _Records(name), _Records(name)
    trace_of: list[int] = []
    lines = array("q")
    renamed: dict[str, str] = {}
    parser = expat.ParserCreate()
    parser.ordered_attributes = True  # lists are made faster than dicts
    # Depth is `opened - len(closed)`: as the end handler, a list's own append runs no Python code.
    closed: list[str] = []
    opened = n_traces = loose = 0
    in_trace = in_event = False
    words = events.words

    def start(tag: str, attributes: Any) -> None:
        nonlocal opened, in_trace, in_event, n_traces, loose
        opened += 1
        depth = opened - len(closed)
        if depth == 4:
            if in_event:
                usual = len(attributes) == 4 and attributes[0] == "key" and attributes[2] == "value"
                words.extend(attributes if usual else _in_order(attributes))
        elif depth == 3:
            in_event = in_trace and (tag == "event" or tag.endswith(":event"))
            if in_event:
                if len(words) > _BATCH:
                    events.flush()
                events.begins.append(len(words))
                trace_of.append(n_traces - 1)
                lines.append(parser.CurrentLineNumber)
            elif in_trace:
                usual = len(attributes) == 4 and attributes[0] == "key" and attributes[2] == "value"
                traces.words.extend(attributes if usual else _in_order(attributes))
        elif depth == 2:
            kind = tag.rpartition(":")[2]
            in_trace = kind == "trace"
            if in_trace:
                if len(traces.words) > _BATCH:
                    traces.flush()
                traces.begins.append(len(traces.words))
                n_traces += 1
            elif kind in ("object-types", "event-types", "objects", "events"):
                raise CasecastError(f"{name} {OCEL}")
            elif (found := _in_order(attributes)) and found[1].startswith(RENAMED):
                renamed[found[1].removeprefix(RENAMED)] = found[3]
            loose += kind == "event"
        elif depth == 1:
            _check_root(tag.rpartition(":")[2].lower(), name)
        elif depth > MAX_DEPTH:
            raise CasecastError(f"{name} nests XML more than {MAX_DEPTH} deep, which is the limit.")

    def entity(*_: Any) -> None:
        raise CasecastError(f"{name} declares XML entities, which XES does not use and casecast does not expand.")

    parser.StartElementHandler, parser.EndElementHandler, parser.EntityDeclHandler = start, closed.append, entity
    try:
        fed = 0
        while chunk := stream.read(_CHUNK):
            if not fed and b"<!doctype html" in chunk[:200].lower():  # in lower case, it is not even XML
                _check_root("html", name)
            parser.Parse(chunk if fed else chunk.lstrip(), False)
            fed += len(chunk)
            if fed - parser.CurrentByteIndex > _MAX_TAG:
                raise CasecastError(f"{name} has an XML tag of more than {_MAX_TAG >> 20} MB, which is the limit.")
            opened -= len(closed)
            closed.clear()
        parser.Parse(b"", True)
    except CasecastError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:  # the latter two: an unknown character set
        if getattr(error, "code", None) in _CUT_SHORT:
            raise CasecastError(f"{name} is cut short: it ends inside the log. Copy or export it again.") from error
        raise CasecastError(f"{name} is damaged, or is not well-formed XML ({error}). Export it again.") from error
    if loose:
        warn(f"Left out {loose:,} events that belong to no trace.")
    cases = _named(traces.frame("case:", renamed), name).drop("")
    frame = events.frame("", renamed)
    frame = cases[trace_of].hstack(frame.drop("", *cases.columns, strict=False))
    return Table(frame, lambda row: f"line {lines[row]}", decimal=".")


def _check_root(tag: str, name: str) -> None:
    if tag == "html":
        raise CasecastError(f"{name} is a web page (HTML), not a log. Download the file itself, not its page.")
    if tag == "workflowlog":
        raise CasecastError(f"{name} is MXML, which casecast does not read. ProM and Disco can save it as XES.")
    if tag != "log":
        raise CasecastError(f"{name} is XML but not XES: it begins with <{tag[:40]}>, not <log>. {FORMATS}.")


def _named(traces: pl.DataFrame, name: str) -> pl.DataFrame:
    """Every trace is a case of its own, even where its name is missing or repeats."""
    given = traces[CASE] if CASE in traces.columns else pl.Series(CASE, [None] * traces.height, pl.String)
    if given.count() == given.n_unique() == len(given):
        return traces
    stem = name.replace("\\", "/").rpartition("/")[2].partition(".")[0]  # keeps the traces of several files apart
    taken, names, copies = set(given), [], dict[str, int]()
    for number, trace in enumerate(given, 1):
        base = own = trace or f"{stem} {number}"
        if trace is None and own in taken:
            copies.setdefault(base, 1)
        while own in copies or (own != base and own in taken):
            copies[base] += 1
            own = f"{base}#{copies[base]}"
        copies[own] = 1
        names.append(own)
    note(f"Gave a name to {given.ne_missing(pl.Series(names)).sum():,} of the traces, which had none of their own.")
    return traces.with_columns(pl.Series(CASE, names))
