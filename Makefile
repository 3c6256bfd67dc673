PYTHON ?= python3
VENV ?= .venv
PROVIDER ?= cpu
BIN := $(VENV)/bin

export ORT_DISABLE_TELEMETRY ?= 1

.PHONY: demo test lint generated bench

demo: $(VENV)/installed
	$(BIN)/vxpipe run pipelines/classify.yaml

test: $(VENV)/installed-dev
	$(BIN)/pytest --numprocesses auto

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports
	$(BIN)/python tools/generate.py --check

generated: $(VENV)/installed-dev
	$(BIN)/python tools/generate.py

bench: $(VENV)/installed
	$(BIN)/python benchmarks/detect.py "$(MODEL)" "$(VIDEO)" --provider "$(PROVIDER)"

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -e .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/pip install --quiet -e '.[dev]'
	touch $@
