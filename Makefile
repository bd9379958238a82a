# The environment is made on first use, at the versions of constraints.txt.
PYTHON ?= python3
BIN = .venv/bin
INSTALL = $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint bench

demo: .venv/installed
	$(BIN)/calibrant demo

test: .venv/installed-dev
	$(BIN)/pytest -q

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench DATA=folder [VLLM=python of an environment with vLLM]
bench: .venv/installed-dev
	$(if $(DATA),,$(error Name the folder of data sets, as in `make bench DATA=folder`; see docs/reproductions.md))
	$(BIN)/python benchmarks/scoring.py $(DATA) $(if $(VLLM),--vllm $(VLLM))

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) torch==2.13.0
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable ".[dev]"
	touch $@
