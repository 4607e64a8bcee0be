"""Runs the examples of each page, in order, in a folder that holds claims.csv."""

import re
import shlex
from pathlib import Path

import pytest

from casecast import generate_log, write_log

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_the_links_lead_somewhere(page, run, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    monkeypatch.chdir(tmp_path)
    write_log(generate_log(400), "claims.csv")
    names = {"__name__": "example"}
    for language, title, body in BLOCK.findall(text):
        if title:
            Path(title).write_text(body, encoding="utf-8")
        elif language == "python":
            exec(compile(body, page.name, "exec"), names)
        elif language == "sh":
            for line in body.replace("\\\n", " ").splitlines():
                if line.startswith("casecast "):
                    finished = run(*shlex.split(line, comments=True)[1:])
                    assert finished.code == 0, f"{line}\n{finished.err}"
