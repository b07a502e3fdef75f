PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-quick lint bench simulate

run: .venv/.app
	$(BIN)/streamlit run app.py

test: .venv/.dev .venv/.browser
	$(BIN)/pytest -n logical --dist worksteal

test-quick: .venv/.dev
	$(BIN)/pytest -n logical --dist worksteal -m "not slow" --ignore tests/browser --ignore tests/ui

lint: .venv/.dev node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run lint

# Those two variables force an old BLAS kernel on every library, and so distort the ratios.
bench: .venv/.dev .venv/.browser
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ONLY)

simulate: .venv/.dev
	$(BIN)/python -m benchmarks $(or $(ONLY),$(basename $(notdir $(wildcard benchmarks/*simulation.py))))

node_modules/.package-lock.json: package-lock.json
	npm ci

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.app: requirements.txt | $(BIN)/python
	$(BIN)/pip install --quiet -r requirements.txt
	touch $@

.venv/.dev: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e ".[dev]"
	touch $@

# A Chromium on the PATH is used as it is. Root on Debian gets Debian's; anyone else, Playwright's.
.venv/.browser: | .venv/.dev
	command -v chromium \
	  || { [ "$$(id -u)" = 0 ] && grep -qs '^ID=debian' /etc/os-release \
	       && apt-get update -qq && apt-get install -y -qq chromium; } \
	  || $(BIN)/playwright install chromium
	touch $@
