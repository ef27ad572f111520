# `make demo` and `make test` install what they need into .venv. uv finds or fetches the Python of .python-version.

BIN := .venv/bin
UV := $(or $(shell command -v uv),.uv/bin/uv)
INSTALL := $(UV) pip install --quiet --only-binary :all: --constraints constraints.txt
# Modules are compiled when first imported, not when installed, so the bytecode must be kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint package constraints examples clean

demo: .venv/base
	$(BIN)/mobinet demo

# Kernels check their indices only under NUMBA_BOUNDSCHECK.
test: .venv/dev
	NUMBA_BOUNDSCHECK=1 OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# Builds the source archive and the wheel, then uses the wheel without extras on the newest Python.
package: | $(UV)
	rm -rf dist
	$(UV) build --quiet
	$(UV) venv --quiet --python 3.15 dist/venv
	$(INSTALL) --python dist/venv dist/*.whl
	cd dist && venv/bin/python -I ../tests/check_installation.py
	rm -rf dist/venv

constraints: | $(UV)
	$(UV) pip compile --quiet --upgrade --universal --all-extras --no-annotate --custom-compile-command 'make constraints' \
		--output-file constraints.txt pyproject.toml

# The TorchRL and RLlib examples, in an environment of their own: Ray pins an older Gymnasium, and works with ours.
examples: | $(UV)
	$(UV) venv --quiet --clear .venv-examples
	grep '^gymnasium==' constraints.txt > .venv-examples/overrides.txt
	$(INSTALL) --python .venv-examples --overrides .venv-examples/overrides.txt --no-binary mobinet --editable . \
		torchrl 'ray[rllib]'
	cd .venv-examples && bin/python ../examples/torchrl_ppo.py 1
	cd .venv-examples && RAY_USAGE_STATS_ENABLED=0 bin/python ../examples/rllib_ppo.py 1
	cd .venv-examples && bin/mobinet run rwp-mix2 --nodes 25 --steps 500 \
		--policy torchrl_ppo.safetensors --policy rllib_ppo.safetensors

clean:
	rm -rf .venv .venv-examples dist

.uv/bin/uv:
	python3 -m venv --clear .uv
	.uv/bin/pip install --quiet --only-binary :all: uv

.venv/python: .python-version | $(UV)
	$(UV) venv --quiet --clear .venv
	touch $@

.venv/base: pyproject.toml constraints.txt .venv/python
	$(INSTALL) --python .venv --no-binary mobinet --editable .
	touch $@

# On Linux, PyPI's torch includes gigabytes of CUDA libraries, so PyTorch's CPU build is tried first.
.venv/dev: .venv/base
	$(INSTALL) --python .venv --no-binary mobinet --torch-backend cpu --editable '.[all,dev]' 2> /dev/null \
		|| $(INSTALL) --python .venv --no-binary mobinet --editable '.[all,dev]'
	touch $@
