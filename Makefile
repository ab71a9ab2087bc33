PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint format docs setup setup-dev clean

demo: setup
	@$(BIN)/gap-monitor demo $(ARGS)

test: lint
	$(BIN)/pytest -n 2 --dist loadgroup $(ARGS)

lint: setup-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: setup-dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

docs: setup
	$(BIN)/python scripts/write_reference.py

setup setup-dev:
	@command -v $(PYTHON) >/dev/null || { echo "$(PYTHON) is missing: sudo apt install python3-venv" >&2; exit 2; }
	@$(PYTHON) scripts/set_up.py $(if $(findstring dev,$@),--dev) >&2

clean:
	rm -rf .venv
