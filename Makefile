PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt
# PyPI's PyTorch for Linux brings gigabytes of CUDA. Set this to nothing to take that build on any machine.
TORCH_CPU_INDEX ?= https://download.pytorch.org/whl/cpu

.PHONY: demo test lint

demo: .venv/runnable
	$(BIN)/sarlearn demo

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers auto

.venv/runnable: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@if [ -n "$(TORCH_CPU_INDEX)" ] && [ "$$(uname)" = Linux ] && ! nvidia-smi -L 2>/dev/null | grep -q '^GPU'; then \
		echo "There is no NVIDIA GPU, so PyTorch's CPU build is installed."; \
		$(INSTALL) --no-deps --retries 1 --timeout 15 --index-url "$(TORCH_CPU_INDEX)" torch || \
		echo "It could not be had from $(TORCH_CPU_INDEX), so the usual, larger build is installed."; \
	fi
	$(INSTALL) --editable .
	touch $@

.venv/installed: .venv/runnable
	$(INSTALL) --editable ".[dev]"
	touch $@
