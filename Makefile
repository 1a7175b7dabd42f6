PYTHON ?= python3
BIN := .venv/bin
COVERAGE ?= --cov=driftcheck --cov-report=term:skip-covered

.PHONY: demo quick test lint docs benchmark

# The example has drifted, so the demo succeeds when driftcheck exits 1.
demo: .venv/installed
	@$(BIN)/driftcheck check --release examples/demo/release.yaml --chart examples/demo/chart; test $$? -eq 1

# Random tests try fewer examples here. The many skips are not listed.
quick: .venv/installed-dev
	FUZZ_EXAMPLES=10 PROOF_PAIRS=30 $(BIN)/pytest --quick -n auto --dist worksteal -q -rfE

test: tools
	$(BIN)/pytest -n auto --dist worksteal $(COVERAGE)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: tools
	UPDATE_DOCS=1 $(BIN)/pytest tests/test_docs.py
	$(BIN)/python -m tests.support.pictures

benchmark: tools
	$(BIN)/python -m benchmarks.run

.PHONY: tools
tools: .venv/installed-dev
	$(BIN)/python -m tests.support.toolbox

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit("driftcheck needs Python 3.11 to 3.14: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@
