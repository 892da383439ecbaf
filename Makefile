PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet
# "===" takes the CUDA build of the pinned torch in place of a +cpu one. The two FAISS packages
# overwrite each other's files, so both go before one comes back, once that is known to install.
CUDA_TORCH := $(subst ==,===,$(shell grep ^torch== constraints.txt))
USE_GPU := $(PIP) install --constraint constraints.txt faiss-gpu '$(CUDA_TORCH)' \
	&& $(PIP) uninstall --yes faiss-cpu faiss-gpu \
	&& $(PIP) install --no-deps --constraint constraints.txt faiss-gpu

.PHONY: install install-dev install-gpu demo test lint bench

# pip compiles no bytecode for an editable install, and some shells keep Python from saving any.
install: .venv/.compiled
	@$(BIN)/python -m compileall -q enfold index migrations model service

install-dev: .venv/.dev install

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Running needs only the first. The second adds the tools for testing and linting.
.venv/.installed: EXTRAS := plots
.venv/.dev: EXTRAS := dev
.venv/.dev: .venv/.installed
.venv/.installed .venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) install --constraint constraints.txt --editable '.[$(EXTRAS)]'
	test ! -f .venv/.gpu || { $(USE_GPU); }
	touch $@

.venv/.compiled: .venv/.installed $(shell find index -name '*.py')
	$(BIN)/enfold compile
	touch $@

# The mark makes a later `make install`, which brings faiss-cpu back, do this again.
install-gpu: install
	$(USE_GPU)
	touch .venv/.gpu

demo: install
	$(BIN)/enfold demo

# Converting the judge takes a minute or two, which a test with a time-out must not wait for.
.venv/.judge: .venv/.dev
	$(BIN)/python tests/prepare_judge.py
	touch $@

# For two cores: the third worker fills the time in which others wait for a disk or a server.
test: install-dev .venv/.judge
	$(BIN)/pytest --numprocesses 3 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --package enfold
	$(BIN)/lint-imports

bench: install-dev
	$(PIP) install --constraint constraints.txt lancedb pyroaring qdrant-edge-py
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.matching
	$(BIN)/python -m benchmarks.leakage
	$(BIN)/python -m benchmarks.clouds
	$(BIN)/python -m benchmarks.vectors
	$(BIN)/python -m benchmarks.indexing
	$(BIN)/python -m benchmarks.sync
	$(BIN)/python -m benchmarks.saved
	$(BIN)/python -m benchmarks.keys
	$(BIN)/python -m benchmarks.costly
