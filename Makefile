# Each target sets up what it needs, in a virtual environment inside this folder.
PYTHON ?= python3
VENV ?= .venv
# How many notebooks or test files run at once.
JOBS ?= 2
# With UV=uv, uv installs in place of pip, and is several times faster.
UV ?=

BIN = $(abspath $(VENV))/bin
# $(call install,ENVIRONMENT) opens a command that installs packages there.
install = $(if $(UV),$(UV) pip install --python $(1),$(1)/bin/python -m pip install) --quiet
# To pytest, 0 workers means its own process.
PYTEST = pytest -n $(if $(filter 1,$(JOBS)),0,$(JOBS))
export PATH := $(BIN):$(PATH)
# As pip does.
export UV_COMPILE_BYTECODE ?= true

.PHONY: help demo lab test lint check test-notebooks pytest test-lowest test-book \
	test-lab test-install test-networks test-spark book export refresh bench \
	bench-networks dist clean
.NOTPARALLEL:

help:  ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-15s %s\n", $$1, $$2}' Makefile

demo: $(VENV)/has-core  ## Explain a model of the penguins; write plots and a report
	$(BIN)/shapbook demo --out demo

lab: $(VENV)/has-dev $(VENV)/has-lab  ## Open the notebooks in JupyterLab
	$(BIN)/jupyter trust nbs/*.ipynb >/dev/null  # So that the stored toys play.
	$(BIN)/jupyter lab --allow-root $(ARGS)

book: $(VENV)/has-book  ## Render the book into _book/, and check its links
	$(BIN)/python -m tools.chapters
	QUARTO_PYTHON=$(BIN)/python sh tools/quarto.sh $(VENV)/quarto render
	$(BIN)/python -m tools.finish_book
	$(BIN)/python -m tools.search
	$(BIN)/python -m tools.check_book

test: lint check  ## Run lint, then check

lint: $(VENV)/has-dev $(VENV)/has-lint  ## Check style and types, and that shapbook/ matches nbs/
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m tools.export --check
	$(BIN)/python -m tools.form --check
	$(BIN)/python -m tools.limits --check

check: test-notebooks pytest  ## Run every notebook, then tests/

# Tests run side by side. The idle threads of one must not spin on another's core.
test-notebooks pytest test-lowest: export OMP_WAIT_POLICY = passive
test-notebooks pytest test-lowest: export OPENBLAS_THREAD_TIMEOUT = 4

test-notebooks: $(VENV)/has-dev  ## Run every notebook
	$(BIN)/nbdev_test --n_workers $(JOBS)

pytest: $(VENV)/has-dev  ## Run tests/, or a part of it: ARGS="-k sparse"
	$(BIN)/$(PYTEST) --dist loadfile $(ARGS)

# Two releases of numba on one Python would overwrite each other's compiled kernels.
test-lowest: export NUMBA_CACHE_DIR = $(abspath .venv-lowest/numba-cache)
test-lowest: .venv-lowest/has-floors  ## Run tests/ on the oldest dependencies allowed
	.venv-lowest/bin/$(PYTEST) --dist loadfile $(ARGS)
	PYTHONPATH=.venv-lowest/oldest-xgboost .venv-lowest/bin/$(PYTEST) \
		-k "xgb and not quantiles" \
		tests/trees/test_tree_formats.py tests/methods/specific/test_table_forms.py \
		tests/methods/specific/test_agreement_with_the_model.py

test-book: book $(VENV)/has-dev  ## Open every page of the book in Chromium
	$(BIN)/python -m tools.browse_book

test-lab: book $(VENV)/has-dev  ## Run each page's examples as a reader would, and JupyterLab
	$(PYTHON) -m venv .venv-reader
	$(call install,.venv-reader) ".[lab]"
	$(BIN)/python -m tools.check_lab .venv-reader --jobs $(JOBS)

test-install: dist  ## Install from the wheel and from git, and run the demo
	$(BIN)/python -m tools.check_install

# Always pip: its settings can offer a CPU build of PyTorch, and uv does not read them.
test-networks: ## Test PyTorch, Hugging Face and Keras, on real models (downloads 1.5 GB)
	$(MAKE) .venv-networks/has-keras-backends VENV=.venv-networks UV=
	.venv-networks/bin/pytest tests/networks
	KERAS_BACKEND=jax .venv-networks/bin/pytest tests/networks/test_keras*.py
	KERAS_BACKEND=tensorflow .venv-networks/bin/pytest tests/networks/test_keras*.py

test-spark: ## Test explain_spark on a local Spark with two workers (needs Java 17 or 21)
	$(MAKE) .venv-spark/has-spark-tests VENV=.venv-spark
	.venv-spark/bin/pytest tests/spark $(ARGS)

export: $(VENV)/has-dev  ## Write shapbook/, the chapter list and the limits' numbers from nbs/
	$(BIN)/python -m tools.form
	$(BIN)/python -m tools.export
	$(BIN)/python -m tools.chapters
	$(BIN)/python -m tools.limits

refresh: export  ## Store fresh outputs in every notebook, or in NBS="nbs/01_games.ipynb"
	$(BIN)/python -m tools.refresh $(NBS)
	$(BIN)/python -m tools.preface

BENCH ?= $(filter-out networks gradients generation,$(basename $(notdir $(shell grep -l '^if __name__' bench/*.py))))
bench: $(VENV)/has-bench  ## Run every benchmark of tables, or BENCH="trees imports"
	@set -e; for name in $(BENCH); do $(BIN)/python -m bench.$$name; echo; done

NETWORK_BENCH ?= generation gradients networks
bench-networks: ## Run the benchmarks of networks, or NETWORK_BENCH=gradients
	$(MAKE) .venv-networks/has-bench-networks VENV=.venv-networks UV=
	@set -e; for name in $(NETWORK_BENCH); do .venv-networks/bin/python -m bench.$$name; done

dist: $(VENV)/has-dev  ## Build the sdist, and the wheel from it, into dist/
	rm -rf dist
	$(BIN)/python -m build

clean:  ## Remove the environments and everything built
	rm -rf .venv .venv-* .quarto _book demo dist

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "shapbook needs Python 3.11 or later: make PYTHON=python3.13 ..."; exit 1; }
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/has-core: pyproject.toml | $(VENV)/pyvenv.cfg
	$(call install,$(VENV)) --editable .
	@touch $@

$(VENV)/has-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(call install,$(VENV)) --editable ".[$*]"
	@touch $@

# uv, because pip takes many minutes to find peers that accept the old versions.
.venv-lowest/has-floors: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(call install,$(@D)) uv
	$(@D)/bin/python -m tools.floors > $(@D)/floors.txt
	$(@D)/bin/uv pip install --quiet --python $(@D) \
		--constraint $(@D)/floors.txt --editable ".[dev]"
	$(@D)/bin/uv pip install --quiet --python $(@D) --target $(@D)/oldest-xgboost \
		--no-deps --constraint $(@D)/floors.txt xgboost
	@touch $@
