PYTHON ?= python3
DEVICE ?= cpu
TESTS ?= -n 2 --dist loadgroup tests
MYPY_TESTS ?= typecheck_tests/test_*.py

DEV := $(CURDIR)/.venv/bin
DEMO := $(CURDIR)/.venv-demo/bin
BUILD_INPUTS := pyproject.toml setup.py $(shell find kernels -type f)
KERNEL_SOURCES := $(filter %.cpp %.h %.hpp %.cu %.cuh,$(BUILD_INPUTS))

.PHONY: demo test test-numpy test-lowest test-oldest-mypy sanitize lint generate docs bench check-install outside mistakes \
	vscode test-neovim picture

# Run from examples/, so that mypy and Python see the installed package, as a user's would.
demo: .venv-demo/installed
	@printf '\n== The shapes in a model, found without running it\n'
	cd examples && "$(DEMO)/typedtensor" shapes shapes.py
	@printf '\n== The checker accepts LeNet\n'
	cd examples && "$(DEMO)/typedtensor" check lenet.py
	@printf '\n== It refuses typical mistakes\n'
	cd examples && { "$(DEMO)/typedtensor" check mistakes.py -- --pretty; test $$? -eq 1; }
	@printf '\n== LeNet trains\n'
	cd examples && "$(DEMO)/python" lenet.py

test: lint
	PATH="$(DEV):$$PATH" pytest -n 2 --dist loadgroup tests typecheck_tests

# What an installation with no compiler runs on.
test-numpy: .venv/installed
	TYPEDTENSOR_KERNELS=numpy PATH="$(DEV):$$PATH" pytest -n 2 tests/test_table.py tests/autograd \
		tests/nn/test_layer_cases.py tests/training/test_optimizers.py

# The lowest versions that pyproject.toml allows, put in front of those in .venv. Too slow for CI.
test-lowest: .venv-lowest/installed
	PYTHONPATH="$(CURDIR)/.venv-lowest" PATH="$(DEV):$$PATH" pytest $(TESTS)

# The plugin uses mypy's internals, so it is also tested with the oldest mypy that it supports.
test-oldest-mypy: .venv/installed
	"$(DEV)/python" -m pip install --upgrade --target .venv-mypy mypy==2.0.0
	PYTHONPATH="$(CURDIR)/.venv-mypy" PATH="$(DEV):$$PATH" pytest $(MYPY_TESTS)

sanitize: .venv/installed
	"$(DEV)/python" scripts/sanitize.py -n 2

lint: .venv/installed
	"$(DEV)/ruff" check
	"$(DEV)/ruff" format --check
	"$(DEV)/clang-format" --dry-run --Werror $(KERNEL_SOURCES)
	"$(DEV)/mypy" typedtensor examples scripts --exclude examples/mistakes.py
	"$(DEV)/lint-imports"
	"$(DEV)/python" -m scripts.generate --check

# What type checkers must have spelt out: run it after adding or changing an op.
generate: .venv/installed
	"$(DEV)/python" -m scripts.generate

docs: .venv/installed
	"$(DEV)/python" -m mkdocs build

ifeq ($(DEVICE),cpu)
# These two variables would override what OpenBLAS detects, and so change what is measured.
bench: .venv/installed
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE "$(DEV)/python" -m benchmarks
else
# Nothing is built or installed: $(PYTHON) brings the CuPy and the PyTorch that suit its GPU.
bench:
	$(PYTHON) -m benchmarks --device $(DEVICE)
endif

# Fetches other people's models from PyPI, changes their imports, and compares them with PyTorch.
outside: .venv/installed
	"$(DEV)/python" -m scripts.outside

# Makes seeded one-edit mistakes in those models, and counts how many mypy catches.
mistakes: .venv/installed
	"$(DEV)/python" -m scripts.outside.mistakes --whole

# Needs Node.js 20 or later.
vscode:
	mkdir -p dist
	cp LICENSE editors/vscode/
	cd editors/vscode && npm install && npx vsce package --allow-missing-repository --out ../../dist/

# These two need Neovim 0.11 or later on the PATH.
test-neovim: .venv/installed
	PATH="$(DEV):$$PATH" pytest editors/neovim

picture: .venv/installed
	PATH="$(DEV):$$PATH" python -m scripts.manual.picture

check-install: .venv/installed
	"$(DEV)/python" scripts/check_install.py

.venv/installed: requirements-dev.txt $(BUILD_INPUTS) | .venv/bin/python
	"$(DEV)/python" -m pip install -r requirements-dev.txt -e ".[mypy,vision,examples,onnx,mpi]"
	touch $@

.venv-lowest/installed: pyproject.toml scripts/lowest_versions.py | .venv/installed
	rm -rf $(@D)
	"$(DEV)/python" -m pip install --no-deps --only-binary :all: --target $(@D) \
		$$("$(DEV)/python" scripts/lowest_versions.py)
	touch $@

.venv-demo/installed: $(BUILD_INPUTS) $(shell find typedtensor -name '*.py' -o -name '*.pyi') \
		| .venv-demo/bin/python
	"$(DEMO)/python" -m pip install ".[mypy]" types-tqdm
	touch $@

.venv/bin/python .venv-demo/bin/python: %/bin/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo 'Python 3.11 or later is needed: name one, as in make PYTHON=python3.12'; exit 1; }
	$(PYTHON) -m venv $*
