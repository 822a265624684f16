PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint up settings benchmark constraints

demo: .venv/for-demo  ## A year of flights through Airflow, into history and MLflow
	@$(BIN)/fsops demo --dir .demo

test: .venv/for-development
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/for-development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

up: .venv/for-demo  ## Airflow and MLflow on loopback, with the demo loaded
	@$(BIN)/python docker/up.py --dir .stack

benchmark: .venv/for-development  ## Rewrites the tables of docs/benchmarks.md
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/readme.py

settings: .venv/for-development  ## Rewrites the JSON Schema and docs/settings.md
	$(BIN)/python scripts/settings_reference.py

constraints: .venv/for-development  ## Pins the versions that the environment has now
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/for-demo: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[airflow,postgres,demo]'
	@touch $@

.venv/for-development: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[airflow,postgres,spark,delta,iceberg,demo,dev]'
	@touch $@ .venv/for-demo
