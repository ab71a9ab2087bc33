PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n 2 --dist loadgroup

.PHONY: demo test test-slow test-live test-data test-extras test-all
.PHONY: build lint kernels format docs pin setup setup-dev packages-dev clean

demo: setup
	@$(BIN)/gap-monitor demo $(ARGS)

test:
	@$(MAKE) --no-print-directory -j 3 setup-dev lint kernels
	$(PYTEST) -m "not (slow or live or data or extras)" $(ARGS)

test-slow: setup-dev kernels
	$(PYTEST) -m "slow and not (live or data or extras)" $(ARGS)

# These run one after another: a stand-in robot takes much of a core, and cannot wait.
test-live: setup-dev kernels
	$(BIN)/pytest -m "live and not data" test/ros $(ARGS)

# On the public recordings, in the folder that GAP_MONITOR_DATA names. PyBullet is installed only
# here, as on some Pythons it has to be compiled.
test-data: setup-dev kernels
	$(BIN)/pip install --quiet --no-compile pybullet
	$(PYTEST) -m data $(ARGS)

# Dask, Rerun, a browser and PyTorch, which takes several GB.
test-extras: setup-dev
	$(BIN)/pip install --quiet --no-compile -e ".[images,retrain,view]" lpips playwright
	$(BIN)/pytest -m extras $(ARGS)

test-all: test test-slow test-live test-data test-extras

# The wheel is made from the sdist, and then run from an empty environment outside this folder.
build: setup-dev
	rm -rf dist
	$(BIN)/python -m build --quiet
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && cd "$$scratch" && \
	  unset PYTHONPATH && "$(CURDIR)/$(BIN)/python" -m venv env && \
	  env/bin/pip install --quiet --no-compile "$(CURDIR)"/dist/*.whl && \
	  env/bin/gap-monitor demo --out out

lint: packages-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Compiled once, beside the linters and the messages, and not by each test process.
kernels: packages-dev
	@$(BIN)/python -c "import gap_monitor.api, gap_monitor.checks.perception.watcher, \
	  gap_monitor.checks.agents.behavior, gap_monitor.tools.fit.agents.estimation"

format: setup-dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

docs: setup
	$(BIN)/python scripts/write_reference.py

# Adds new public names to those that must keep working.
pin: setup-dev
	PYTHONPATH=scripts:test $(BIN)/python -m rigs.surface

setup-dev: packages-dev

setup setup-dev packages-dev:
	@command -v $(PYTHON) >/dev/null || { echo "$(PYTHON) is missing: sudo apt install python3-venv" >&2; exit 2; }
	@$(PYTHON) scripts/set_up.py $(if $(findstring dev,$@),--dev) \
	  $(if $(findstring packages,$@),--no-messages) >&2

clean:
	rm -rf .venv build dist
