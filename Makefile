PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint bench

demo: .venv/installed
	$(BIN)/dynallm demo

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-bench .venv/gymnax/installed
	$(BIN)/python benchmarks/stepping.py .venv/gymnax/bin/python
	for benchmark in learning planning scaling solvers experiments language_model commands starting study install; do \
		$(BIN)/python benchmarks/$$benchmark.py || exit; \
	done
	$(BIN)/python benchmarks/roles.py time

# gymnax needs an older Gymnasium than dynallm does.
.venv/gymnax/installed: | $(BIN)/python
	$(PYTHON) -m venv .venv/gymnax
	.venv/gymnax/bin/python -m pip install --quiet gymnax==1.1.0
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
