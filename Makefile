PYTHON ?= python3
SIZE ?= 135M
THREADS ?= 1
BIN := .venv/bin
INSTALLED := .venv/.installed
DEV := .venv/.installed-dev

# uv compiles nothing ahead, so Python must keep the bytecode of what it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench demo docs fuzz test test-outside test-quick lint install install-dev check-tasks local-model screenshot

demo: $(INSTALLED)
	@$(BIN)/threeclocks demo

test: $(DEV)
	$(BIN)/python -m pytest -q -n 3 --dist loadfile

# Leaves out the tests that run whole trials, containers or a browser.
test-quick: $(DEV)
	$(BIN)/python -m pytest -q -n 2 --dist loadfile -m "not slow"

# Real agents and a real trace store: about 3 GB of installs.
test-outside: $(DEV)
	THREECLOCKS_OUTSIDE=1 $(BIN)/python -m pytest -q --timeout 3600 tests/outside

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

fuzz: $(DEV)
	$(BIN)/python -m pytest -q -n 2 -m hypothesis --hypothesis-profile long --timeout 3600

check-tasks: $(INSTALLED)
	$(BIN)/threeclocks tasks check '*'

local-model: $(INSTALLED)
	$(BIN)/python examples/local-model/compare.py --size $(SIZE) --threads $(THREADS)

# Every benchmark runs, and a missed target fails the whole at the end.
bench: $(DEV)
	@failed=; for file in $$(grep -l 'Targets()' bench/*.py); do \
		name=$$(basename $$file .py); echo "== $$name"; \
		$(BIN)/python -m bench.$$name || failed="$$failed $$name"; \
	done; test -z "$$failed" || { echo "Missed or failed:$$failed"; exit 1; }

# The commands' reference page is generated from the commands themselves.
docs: $(INSTALLED)
	$(BIN)/python scripts/commands_page.py

screenshot: $(DEV)
	$(BIN)/python -m bench.screenshot docs/report.png

install: $(INSTALLED)
	@echo "Next: $(BIN)/threeclocks logs  # or, with no agent's logs: make demo"

# Also the tools for tests, lint and benchmarks.
install-dev: $(DEV)

$(INSTALLED): pyproject.toml hatch_build.py
	@$(PYTHON) scripts/install.py
	@touch $@

$(DEV): $(INSTALLED)
	@$(PYTHON) scripts/install.py dev
	@touch $@
