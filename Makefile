# Needs only Python 3.15 or newer, and make. The first use of any target sets up .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --python $(BIN)/python --compile-bytecode --quiet

.PHONY: demo serve test test-setup test-action workflow-linters lint bench screenshots

demo: .venv/product
	$(BIN)/scoredeck demo $(ARGS)

serve: .venv/product
	$(BIN)/scoredeck serve $(ARGS)

test-setup: .venv/tools .venv/oldest-mlflow/ready .venv/oldest-adk/ready

test: test-setup
	@(command -v chromium || command -v chromium-browser || command -v google-chrome) >/dev/null \
		|| $(BIN)/playwright install chromium \
		|| echo "Chromium could not be installed, so the browser tests will be skipped."
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

# The GitHub Action with its real installation, which needs a package index. `make test` covers the rest of it.
test-action: test-setup
	$(BIN)/python -m tests.support.workflows

# For the tests that lint the GitHub Action. It needs micromamba; an actionlint and a shellcheck on PATH also do.
workflow-linters: .venv/workflow-linters/bin/actionlint

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/tools
	$(BIN)/python -m benchmarks $(ARGS)

screenshots: .venv/tools
	$(BIN)/python -m docs.screenshots

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Scoredeck needs Python 3.15 or newer. Name one with: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/product: pyproject.toml | $(BIN)/uv
	@echo "Installing Scoredeck into .venv. This takes a minute."
	$(INSTALL) --editable .
	@touch $@

.venv/tools: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable '.[test,lint]'
	@touch $@ .venv/product

.venv/workflow-linters/bin/actionlint: | $(BIN)/uv
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv/workflow-linters --channel conda-forge actionlint shellcheck

# The tests also use the oldest MLflow server, and the oldest ADK in an agent's own environment, that are supported.
# Those get a Python of their time, which uv fetches if the machine has none.
.venv/oldest-%/ready: tests/support/oldest-%.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --no-project --python 3.11 $(@D)
	$(BIN)/uv pip install --no-config --python $(@D)/bin/python --compile-bytecode --quiet --requirement $<
	@touch $@
