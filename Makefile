# The environment is made on first use, at the versions of constraints.txt.
PYTHON ?= python3
BIN = .venv/bin
INSTALL = $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint wheel bench

demo: .venv/installed
	$(BIN)/calibrant demo

test: .venv/installed-dev
	$(BIN)/pytest -q

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The built wheel must run the demo outside the checkout. It borrows the libraries of .venv.
wheel: .venv/installed
	rm -rf dist
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .
	$(BIN)/python -m pip install --quiet --no-deps --target dist/installed dist/*.whl
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT && mv dist/installed "$$folder" && cd "$$folder" && \
		export PYTHONPATH="$$folder/installed" && \
		installed/bin/calibrant demo --model FacebookAI/roberta-base --no-cache && \
		installed/bin/calibrant calibrate calibrant-demo/tickets-predictions.csv --report report.html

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
