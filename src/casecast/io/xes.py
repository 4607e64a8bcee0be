"""A streaming reader of XES (IEEE 1849). It holds the values, never the XML text or its tree."""

import codecs
import re
from array import array
from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import IO, Any
from xml.parsers import expat

import numpy as np
import polars as pl

from casecast.errors import CasecastError
from casecast.io import headers
from casecast.io.table import FORMATS, OCEL, Table, check_width, distinct_names
from casecast.progress import note, warn

MAX_DEPTH = 100
CASE, NAME, TRANSITION = "case:concept:name", "concept:name", "lifecycle:transition"
RENAMED = "casecast:column:"
"""The start of a log attribute whose key ends in an attribute's key, and whose value is that attribute's real name."""
_ENCODING = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["'](?!utf-?(?:8|16))([\w.-]+)""", re.I)  # expat has few others
_CHUNK = 1 << 16  # bytes
_MAX_TAG = 8 << 20  # bytes; expat holds a tag whole, and scans it again for each chunk
_BATCH = 200_000  # words held as Python objects at a time
_CUT_SHORT = {expat.errors.codes[getattr(expat.errors, f"XML_ERROR_{n}")] for n in ("NO_ELEMENTS", "UNCLOSED_TOKEN")}


class _Records:
    """The attributes of events or of traces, and where each record's begin."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.words: list[str] = []
        """Four for each attribute, as expat gives them but for the first: its tag, its key, 'value', its value."""
        self.begins: list[int] = []
        self.frames: list[pl.DataFrame] = []
        self.tags: dict[str, set[str]] = {}
        """For each key, the types that it is declared with. Its first use in each batch is looked at."""

    def flush(self) -> None:
        """Turns the records so far, which must be complete, into a frame."""
        count = len(self.begins)
        rows = np.repeat(np.arange(count), np.diff([*self.begins, len(self.words)]) // 4)
        keys, values = (pl.Series(self.words[place::4], dtype=pl.String) for place in (1, 3))
        values = values.str.strip_chars().replace("", None).extend_constant(None, 1).rechunk()
        distinct = keys.unique(maintain_order=True)
        check_width(len(self.tags.keys() | set(distinct)), self.name)
        columns = [pl.Series("", np.zeros(count, dtype=bool))]  # gives a frame without attributes its height
        codes = keys.cast(pl.Enum(distinct)).to_physical().to_numpy()
        for code, key in enumerate(distinct):
            found, places = np.flatnonzero(codes == code), np.full(count, len(keys), dtype=np.uint32)
            places[rows[found]] = found
            self.tags.setdefault(key, set()).add(self.words[4 * found[0]].rpartition(":")[2])
            columns.append(values.gather(places).alias(f"={key}"))
        self.frames.append(pl.DataFrame(columns))
        self.words.clear()
        self.begins.clear()

    def frame(self, prefix: str, renamed: dict[str, str]) -> tuple[pl.DataFrame, list[str]]:
        """The records, and the columns that are declared to be text."""
        self.flush()
        frame = pl.concat(self.frames, how="diagonal").rechunk()
        tags = [self.tags[name[1:]] for name in frame.columns[1:]]
        frame.columns = ["", *distinct_names([prefix + renamed.get(name[1:], name[1:]) for name in frame.columns[1:]])]
        declared = dict(zip(frame.columns[1:], tags, strict=True))
        truths = [
            frame[name].replace(["0", "1"], ["false", "true"]) for name in declared if "boolean" in declared[name]
        ]
        return frame.with_columns(truths), [name for name in declared if declared[name] <= {"string", "id"}]


def _in_order(tag: str, attributes: list[str]) -> list[str]:
    """The four words of an element that gives them in another order; none if it has no key or no value."""
    named = dict(zip(attributes[::2], attributes[1::2], strict=True))
    return [tag, named["key"], "value", named["value"]] if {"key", "value"} <= named.keys() else []


def read_xes(stream: IO[bytes], name: str) -> Table:
    """A row per event. A trace's attributes are named `case:KEY`; what is nested in an attribute is passed over."""
    events, traces = _Records(name), _Records(name)
    trace_of: list[int] = []
    lines = array("q")
    renamed: dict[str, str] = {}
    classifiers: list[dict[str, str]] = []
    head = stream.read(_CHUNK).lstrip()
    declared = _ENCODING.match(head)
    parser = expat.ParserCreate("UTF-8" if declared else None)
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
                if len(attributes) == 4 and attributes[2] == "value":
                    attributes[0] = tag
                    words.extend(attributes)
                else:
                    words.extend(_in_order(tag, attributes))
        elif depth == 3:
            in_event = in_trace and (tag == "event" or tag.endswith(":event"))
            if in_event:
                if len(words) > _BATCH:
                    events.flush()
                events.begins.append(len(words))
                trace_of.append(n_traces - 1)
                lines.append(parser.CurrentLineNumber)
            elif in_trace:
                usual = len(attributes) == 4 and attributes[2] == "value"
                traces.words.extend((tag, *attributes[1:]) if usual else _in_order(tag, attributes))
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
            elif kind == "classifier":
                classifiers.append(dict(zip(attributes[::2], attributes[1::2], strict=True)))
            elif (found := _in_order(tag, attributes)) and found[1].startswith(RENAMED):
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
        if b"<!doctype html" in head[:200].lower():  # in lower case, it is not even XML
            _check_root("html", name)
        chunks: Iterable[bytes] = chain([head], iter(partial(stream.read, _CHUNK), b""))
        if declared:
            chunks = map(str.encode, codecs.iterdecode(chunks, declared[1].decode()))
        for chunk in chunks:
            parser.Parse(chunk, False)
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
    (cases, case_text), (frame, text) = traces.frame("case:", renamed), events.frame("", renamed)
    cases = _named(cases, name).drop("")
    frame, activity = _classified(cases[trace_of].hstack(frame.drop("", *cases.columns, strict=False)), classifiers)
    return Table(frame, lambda row: f"line {lines[row]}", decimal=".", text={*case_text, *text}, activity=activity)


def _classified(frame: pl.DataFrame, classifiers: list[dict[str, str]]) -> tuple[pl.DataFrame, str | None]:
    """Where concept:name tells no events apart, the first classifier that does, and is not of people, is the activity.

    One with several keys becomes a column such as `type+action`. The transition is joined later, as in any log.
    """
    if not classifiers or (NAME in frame and (frame[NAME] != frame[NAME].drop_nulls().first()).any()):
        return frame, None
    for declared in (found.get("keys", "") for found in classifiers if found.get("scope") != "trace"):
        keys = [declared] if declared in frame else [key.strip("'") for key in re.findall(r"'[^']+'|\S+", declared)]
        keys = [key for key in keys if key != TRANSITION]
        if keys and all(key in frame and not headers.is_actor(key) for key in keys):
            joined = frame.select(pl.concat_str(map(frame.get_column, keys), separator="+")).to_series()
            if joined.drop_nulls().n_unique() > 1 or len(keys) > 1:
                return frame.with_columns(joined.alias("+".join(keys))), "+".join(keys)
    return frame, None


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
