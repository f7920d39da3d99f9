PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench width gallery

demo: $(VENV)/.has-core
	mkdir -p build
	$(BIN)/jbiplot pca jbiplot/datasets/wine.csv --scale --groups cultivar --ellipses 0.68 -o build/wine.png
	$(BIN)/python examples/stack.py build

test: $(VENV)/.has-dev
	$(BIN)/python -m pytest -q -n 2 --dist loadfile $(TESTS)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-dev $(VENV)/.has-bench
	$(BIN)/python benchmarks/run.py

width: $(VENV)/.has-dev $(VENV)/.has-bench
	$(BIN)/python benchmarks/width.py

gallery: $(VENV)/.has-dev
	$(BIN)/python docs/gallery.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
