PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all lint bench images reference

demo: .venv/ready  ## Run the bundled example goal
	$(BIN)/goalward demo

test: .venv/ready-dev  ## Run the tests; those that need a program you lack are skipped
	$(BIN)/pytest -q -n auto --dist worksteal

test-all: .venv/ready-dev  ## The same, with soaks and wide matrices
	$(BIN)/pytest -q -n auto --dist worksteal -m ""

lint: .venv/ready-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/ready-dev  ## Print the table in docs/benchmarks.md
	-npm install --silent --no-audit --no-fund --ignore-scripts --prefix .venv/rival ralphy-cli@4.7.2
	PATH="$(CURDIR)/.venv/rival/node_modules/.bin:$$PATH" $(BIN)/python benchmarks/run.py

images: .venv/ready-dev  ## Make the screenshots again from the demo
	$(BIN)/python docs/images/make.py

reference: .venv/ready  ## Write docs/commands.md and docs/settings.md again
	$(BIN)/python docs/reference.py

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/ready-dev: .venv/ready
	$(BIN)/pip install -q -e ".[dev,browser,fleet]"
	touch $@
