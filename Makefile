PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# What to install into the environment; CI gives a built wheel.
PACKAGE ?= -e .
# Files or options for pytest, such as --cov.
TESTS ?=

.PHONY: demo test lint docs bench bench-all gpu cross-compile notebooks

demo: $(VENV)/has-core
	$(BIN)/mcassess assess examples/diabetes.csv --target progression --seed 1
	$(BIN)/mcassess subsets examples/diabetes.csv --target progression --scores cp,bic,kfold --seed 1

test: $(VENV)/has-test
	$(BIN)/pytest -n auto --dist worksteal -q $(TESTS)

lint: $(VENV)/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site. Any warning, such as of a broken link, fails it.
docs: $(VENV)/has-docs
	$(BIN)/sphinx-build -q -W --fresh-env docs build/docs

bench: $(VENV)/has-bench
	$(BIN)/pytest bench -q --benchmark-quiet

bench-all: bench
	$(BIN)/python -m bench.first_answer
	$(BIN)/python -m bench.memory
	$(BIN)/python -m bench.studies
	$(BIN)/python -m bench.sweeps
	$(BIN)/python -m bench.matrix
	$(BIN)/python -m bench.commands

# In the present environment, which must have JAX's GPU plugin.
gpu:
	$(PYTHON) -m bench.gpu

# In an environment of its own, since CUDA's compiler and libraries take 5 GB. It needs no GPU.
cross-compile: $(VENV)-cuda/has-cuda
	$(VENV)-cuda/bin/python -m bench.cross_compile

$(VENV)-cuda/has-cuda: pyproject.toml
	$(PYTHON) -m venv $(VENV)-cuda
	$(VENV)-cuda/bin/pip install -q $(PACKAGE) "jax[cuda13]"
	touch $@

notebooks: $(VENV)/has-test
	$(BIN)/jupyter execute --inplace notebooks/*.ipynb

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q $(PACKAGE)
	touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q $(PACKAGE)[$*]
	touch $@
