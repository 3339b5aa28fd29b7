PYTHON ?= python3
NAME ?= anderson_grid
SHARDS ?= 4
SBATCH ?=
ARGS ?=
BIN := .venv/bin
READY := .venv/.ready
READY_DEV := .venv/.ready-dev
# Recipes read these from the environment, so the shell never parses a name.
export NAME SHARDS SBATCH

.PHONY: help experiment papers slurm test lint bench lock

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "  make %-11s %s\n", $$1, $$2}' Makefile

experiment: $(READY) ## Run configs/NAME.yaml and draw its figures; ARGS go to `rhosim run`
	@$(BIN)/rhosim run "$$NAME" $(ARGS)

papers: $(READY) ## Reproduce all four papers into results/index.html; ARGS go to `rhosim papers`
	@$(BIN)/rhosim papers $(ARGS)

slurm: $(READY) ## Submit NAME to Slurm in SHARDS jobs; SBATCH goes to sbatch, and ARGS to `rhosim slurm`
	@$(BIN)/rhosim slurm "$$NAME" --shards "$$SHARDS" --sbatch="$$SBATCH" $(ARGS)

# The tests start hundreds of processes, which should not each compile the source, or keep idle threads spinning.
test: export PYTHONDONTWRITEBYTECODE =
test: export OPENBLAS_NUM_THREADS = 1
test: $(READY_DEV) ## Run the tests; ARGS go to pytest
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: $(READY_DEV) build/typing/rhosim ## Run ruff on all code and mypy on the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY_DEV) ## Time everything beside its peers; ARGS names the suites to run
	$(BIN)/python -m benchmarks $(ARGS)

lock: ## Pin the development set again (needs uv)
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.15 --no-header --no-annotate \
		--upgrade --quiet --output-file requirements.lock

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "rhosim needs Python 3.15 or newer: make PYTHON=...")'
	$(PYTHON) -m venv .venv

$(READY): pyproject.toml requirements.lock | $(BIN)/pip
	@echo "Installing rhosim and its libraries in .venv (once)" >&2
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.lock --editable .
	@touch $@

$(READY_DEV): pyproject.toml requirements.lock | $(BIN)/pip
	@echo "Installing rhosim and its development tools in .venv (once)" >&2
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.lock --editable '.[dev]'
	@touch $@ $(READY)

# mypy and editors cannot follow setuptools' package-dir, so they get links in the installed shape.
build/typing/rhosim: api
	@rm -rf $@ && mkdir -p $@
	@for path in api/*.py api/py.typed api/cli api/templates analysis configs engine estimators experiments scripts; do \
		ln -s "../../../$$path" $@/; done
