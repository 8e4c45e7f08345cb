PYTHON ?= python3
VENV := .venv
PEERS := .venv-peers
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# Numba compiles once for each installation. Better now than in the first command.
COMPILE := $(BIN)/python -c 'from railwatch.connectors.models import Settings, load_models; load_models(Settings())' \
	&& $(BIN)/python -m compileall -q railwatch

.PHONY: help setup demo test lint stack-up stack-down chaos bench constraints server-programs

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1:\2/p' Makefile | awk -F: '{printf "%-12s %s\n", $$1, $$2}'

setup: $(VENV)/.runtime ## Create .venv, with .venv/bin/railwatch

demo: setup ## Run a simulated fleet with no server, and write build/demo/report.html
	@$(BIN)/railwatch demo

test: lint ## Set everything up, then run lint, types and all tests
	-@deploy/install-debian.sh java mvn influxd openssl chromium
	$(BIN)/pytest $(PYTEST_ARGS)

lint: $(VENV)/.dev ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

stack-up: setup server-programs ## Start Kafka (port 9092) and InfluxDB (8086), with data in build/stack
	@$(BIN)/python -m deploy up

stack-down: setup ## Stop them, and keep their data
	@$(BIN)/python -m deploy down

chaos: $(VENV)/.dev server-programs ## The long fault-injection run; SEED=n repeats one
	$(BIN)/python -m tests.chaos $(if $(SEED),--seed $(SEED))

bench: $(VENV)/.dev $(PEERS)/.ready server-programs ## Measure throughput, and write build/bench.json
	$(BIN)/python -m benchmarks.run

constraints: ## Pin the dependencies for every supported Python (needs uv on PATH)
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--quiet --no-annotate --custom-compile-command "make constraints" -o constraints.txt

server-programs:
	-@deploy/install-debian.sh java mvn influxd

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "railwatch needs Python 3.11 or newer: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e .
	$(COMPILE)
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e '.[dev]'
	$(COMPILE)
	@touch $(VENV)/.runtime $@

# In two steps, since the peers' own pins rule out some of ours.
$(PEERS)/.ready: benchmarks/peers/requirements.txt constraints.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --disable-pip-version-check -r $<
	$(PEERS)/bin/pip install --quiet --disable-pip-version-check -c constraints.txt \
		influxdb-client msgspec numba numpy pywavelets scikit-learn scipy tomli-w zstandard
	@touch $@
