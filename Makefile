PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet

# Without cached bytecode, every command starts twice as slowly.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo setup test quick audit faults lint docs bench lock

demo: .venv/core  ## Release the bundled example
	$(BIN)/privgeo demo

setup: .venv/all  ## Install the whole lock
	$(BIN)/python -m compileall -q privgeo_tasks

test: setup  ## Every test, on real Postgres, Airflow and Chromium
	$(BIN)/pytest -n 2 --dist loadgroup

quick: setup  ## The tests that take moments
	$(BIN)/pytest -n 2 --dist loadgroup -m "not slow"

audit: setup  ## Hunt for bad neighbours and measure a lower bound on epsilon, at length
	$(BIN)/pytest -n 2 --long -rP tests/audit

faults: setup  ## Kill the process at every commit and write, and at 200 random moments
	$(BIN)/pytest -n 2 --long tests/faults tests/ledger/test_state_machine.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup  ## Generate the contract's reference page
	$(BIN)/python -X utf8 -m privgeo_tasks.contract.reference > docs/contract.md

bench: setup  ## Measure accuracy, and time each feature beside a baseline; BENCH names a subset
	$(BIN)/python -m benchmarks $(BENCH)

# CUDA's packages are left out, so that a CPU build of torch, where pip can find one, brings none of them.
lock:  ## Pin what pyproject.toml allows; needs uv
	uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 --no-annotate --no-header -o requirements.lock
	grep -vE '^(nvidia-|cuda-|triton)' requirements.lock > requirements.new && mv requirements.new requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --constraint requirements.lock --editable .
	touch $@

.venv/all: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --requirement requirements.lock --editable .
	touch $@ .venv/core

include deploy/airflow.mk .ci/checks.mk
