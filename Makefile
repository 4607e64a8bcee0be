PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/plain
	$(BIN)/casecast demo

test: .venv/dev lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadgroup

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q "pip>=25.1"

.venv/plain: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[neural,postgres,serve,spark,tune]" --group dev
	touch $@
