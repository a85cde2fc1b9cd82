PYTHON ?= python3
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
# The tests start our programs hundreds of times, and each would compile its source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo check unit test test-cluster test-vm test-package soak conformance differential fuzz lint crds examples pins

setup: .venv/.installed
	$(BIN)/p4fleet doctor --fix --no-image

.venv/.installed: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { echo "Asking apt for python3-venv"; \
		$(SUDO) apt-get update -qq; $(SUDO) apt-get install -y -qq python3-venv; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/p4fleet demo

# All that needs no cluster, side by side.
check: .venv/.installed
	@$(MAKE) --no-print-directory --jobs 2 --output-sync lint unit

unit: .venv/.installed
	$(BIN)/pytest --quiet --ignore tests/e2e

test: setup lint
	@command -v iperf3 >/dev/null || { echo "Asking apt for iperf3"; $(SUDO) apt-get update -qq; \
		$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq iperf3; }
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

# Needs root.
test-cluster: setup
	$(BIN)/python -m tests.cluster.prepare
	tests/cluster/isolate.sh $(BIN)/pytest tests/cluster

# Needs root, and no KVM. It is slow.
test-vm: setup
	$(BIN)/python -m tests.cluster.prepare
	$(BIN)/python -m tests.vm.prepare
	tests/cluster/isolate.sh $(BIN)/pytest --timeout 3600 --durations 0 tests/vm

test-package: setup
	$(BIN)/pytest tests/package

SEED ?= 1
soak: MINUTES ?= 20
soak: setup
	$(BIN)/python -m tests.soak.soak --minutes $(MINUTES) --seed $(SEED)
	$(BIN)/python -m tests.soak.moves --seed $(SEED)

# STF_DIR is a folder of packet tests, such as p4c's testdata/p4_16_samples.
conformance: setup
	$(if $(STF_DIR),,$(error set STF_DIR to a folder of NAME.p4 and NAME.stf files))
	$(BIN)/python -m p4fleet_cli.stf.conformance "$(STF_DIR)" --switches "$(SWITCHES)" --tests "$(TESTS)"

# Needs BMv2, and compares t4p4s and each p4c-dpdk with it.
differential: MINUTES ?= 30
differential: setup
	$(BIN)/python -m tests.differential.differential --minutes $(MINUTES) --seed $(SEED)

fuzz: MINUTES ?= 60
fuzz: .venv/.installed
	$(BIN)/python -m tests.fuzz.fuzz --minutes $(MINUTES) --seed $(SEED)

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cd agent/p4fleet_agent/targets/t4p4s/native && $(CURDIR)/$(BIN)/mypy --config-file $(CURDIR)/pyproject.toml \
		--no-namespace-packages --cache-dir $(CURDIR)/.mypy_cache/t4p4s *.py
	$(BIN)/lint-imports

crds: .venv/.installed
	$(BIN)/python -m p4fleet_api.crd

# Needs p4c-dpdk on the PATH.
examples: .venv/.installed
	$(BIN)/python examples/generate.py

pins: .venv/.installed
	$(BIN)/uv pip compile --quiet --no-header --no-annotate --python-version 3.11 --extra dev pyproject.toml -o requirements.txt
