"""The wheel, in a fresh environment outside the checkout and without any extra."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform == "win32", reason="looks for the command in bin/")
def test_the_wheel_installs_and_does_the_main_job(tmp_path):
    def run(*command, code=0):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done

    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, Path(__file__).parents[1])
    [wheel] = tmp_path.glob("*.whl")
    assert "casecast/py.typed" in zipfile.ZipFile(wheel).namelist()
    run(sys.executable, "-m", "venv", "fresh")
    run("fresh/bin/python", "-m", "pip", "install", "--no-compile", wheel)

    run("fresh/bin/casecast", "demo")
    assert (tmp_path / "casecast-demo" / "report.html").stat().st_size > 50_000
    forecast = "fresh/bin/casecast", "forecast", "casecast-demo/claims.csv"
    assert ",open," in run(*forecast).stdout
    for model, extra in (("bilstm", "neural"), ("auto", "tune")):
        assert f"pip install '.[{extra}]'" in run(*forecast, "--model", model, code=2).stderr
    assert "pip install '.[serve]'" in run("fresh/bin/casecast", "serve", code=2).stderr
