"""The TOML files in which users write what they know."""

import json
import os
import tomllib
from pathlib import Path
from typing import Any

from casecast.errors import CasecastError

MAX_BYTES = 1 << 20


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The content of a file; or of a text of several lines, such as a draft of rules."""
    try:
        if isinstance(path, str) and "\n" in path:
            text, path = path, "The text"
            return tomllib.loads(text)
        with Path(path).expanduser().open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) <= MAX_BYTES:
            return tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise CasecastError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise CasecastError(f"Cannot read {path}: a TOML file is UTF-8. Save it in that character set.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise CasecastError(f'{path} is not TOML: {error}. Names go in quotation marks: "Pay claim".') from error
    raise CasecastError(f"{path} is larger than {MAX_BYTES >> 20} MB, the limit for a TOML file.")


def toml_value(value: str | bool | list[str]) -> str:
    """A value as a TOML file holds it."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
