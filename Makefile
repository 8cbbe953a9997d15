PYTHON ?= python3
CORES ?= 2
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
CPU_TORCH := $(PIP) --no-deps $(shell grep '^torch==' constraints.txt)+cpu

.PHONY: quick leaderboard test test-slow install

quick: install
	$(BIN)/sbibench run --cores $(CORES)

leaderboard: install
	$(BIN)/sbibench run --preset leaderboard --cores $(CORES)
	$(BIN)/sbibench report results/leaderboard_run --brief --out results/leaderboard

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakemake --lint
	$(BIN)/pytest --numprocesses $(CORES) --dist worksteal

test-slow: install
	$(BIN)/pytest --numprocesses $(CORES) -m slow

install: .venv/installed

# On Linux, PyPI's torch brings gigabytes of CUDA. The CPU build comes from pip's configured
# sources if they have it, and else from PyTorch's own index.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
ifeq ($(shell uname -s),Linux)
	$(CPU_TORCH) 2>/dev/null || $(CPU_TORCH) --index-url https://download.pytorch.org/whl/cpu
endif
	$(PIP) --constraint constraints.txt --editable '.[test]'
	touch $@
