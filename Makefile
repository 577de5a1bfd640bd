VENV ?= .venv
ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN = $(VENV)/Scripts
else
PYTHON ?= python3
BIN = $(VENV)/bin
endif
PIP = $(BIN)/python -m pip install --quiet

.PHONY: demo test test-install test-resolve test-lowest

demo: $(VENV)/.installed
	$(BIN)/advshape attack --overwrite

test: export OMP_NUM_THREADS = 1
test: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n auto --dist loadgroup

test-install:
	PYTHON=$(PYTHON) tests/install.sh

test-resolve: $(VENV)/.installed-dev
	$(BIN)/python tests/resolve.py

test-lowest: export OMP_NUM_THREADS = 1
test-lowest: $(VENV)/.installed-dev
	$(BIN)/uv venv --quiet --allow-existing build/lowest
	$(BIN)/uv pip install --quiet --python build/lowest --resolution lowest-direct -e ".[cluster,onnx]"
	$(BIN)/uv pip install --quiet --python build/lowest hypothesis lxml networkx pypcd4 pytest pytest-xdist selenium
	$(subst $(VENV),build/lowest,$(BIN))/pytest -q -n auto --dist loadgroup

# On Linux, PyPI's PyTorch brings several GB of CUDA. Without a GPU, the CPU build is taken if an index offers it.
CPU_TORCH = $(PIP) --no-deps --retries 1 "$(shell grep '^torch==' constraints.txt)+cpu"

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
ifneq ($(OS),Windows_NT)
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
	    $(CPU_TORCH) 2>/dev/null || $(CPU_TORCH) --index-url https://download.pytorch.org/whl/cpu \
	    || echo "No CPU build of PyTorch is in reach, so PyPI's is taken, with CUDA."; \
	fi
endif
	$(PIP) -c constraints.txt -e .
	$(PYTHON) -c "open('$@', 'w')"

$(VENV)/.installed-dev: $(VENV)/.installed
	$(PIP) -c constraints.txt -e ".[dev]"
	$(PYTHON) -c "open('$@', 'w')"
