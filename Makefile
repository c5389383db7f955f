PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Passed through the environment, so that the shell does not interpret spaces or quotes in a path.
export RECIPE DATA NAME

.PHONY: run test test-unit lint bench constraints

run: .venv/installed
	@$(BIN)/evenscan run --recipe "$$RECIPE" --data "$$DATA"

test: lint
	$(PYTEST) tests/integration tests/unit

test-unit: .venv/installed
	HF_HUB_OFFLINE=1 $(PYTEST) tests/unit

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	@$(BIN)/python -m benchmarks "$$NAME" "$$DATA"

# Pins the packages in .venv. torch pins its own GPU libraries, which differ between systems.
constraints:
	$(BIN)/pip freeze --exclude-editable | grep -viE '^(nvidia-|cuda-|triton)' > constraints.txt

# A virtual environment is not relocatable, so it is rebuilt if the project directory has moved.
ifneq ($(shell cat .venv/installed 2> /dev/null),$(CURDIR))
.PHONY: .venv/installed
VENV_FLAGS := --clear
endif

# This environment belongs to the project, so telemetry is off for every program in it, such as
# `mlflow ui`: Python runs the .pth file at start-up, and importing evenscan sets the variables.
.venv/installed: pyproject.toml constraints.txt dvc.yaml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "evenscan needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@echo 'import importlib.util; importlib.util.find_spec("evenscan") and __import__("evenscan")' \
		> "$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/disable_telemetry.pth"
	@pwd -P > $@
