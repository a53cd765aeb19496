PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := -m pip install --quiet --disable-pip-version-check -c constraints.txt
# The labs' users must be able to read the program, so it is installed outside the checkout and outside any home.
LIVE ?= /var/tmp/nodetop-live-$(shell id -u)

.PHONY: demo test lint test-install test-live test-spark accuracy accuracy-quiet bench constraints clean

$(VENV)/.product: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python $(PIP) -e .
	touch $@

$(VENV)/.tools: $(VENV)/.product
	$(BIN)/python $(PIP) -e '.[dev]'
	touch $@

demo: $(VENV)/.product
	@$(BIN)/nodetop --replay demo --static

test: $(VENV)/.tools
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/sqlfluff lint --processes 2 queries
	$(BIN)/lint-imports

test-install: $(VENV)/.tools
	$(BIN)/pytest -q -m install tests/test_install.py

.PHONY: live-environment
live-environment:
	umask 022 && /usr/bin/python3 -m venv $(LIVE) && rm -rf build && $(LIVE)/bin/python $(PIP) . && rm -rf build

test-live: $(VENV)/.tools live-environment
	NODETOP_BIN=$(LIVE)/bin/nodetop $(BIN)/pytest -q -rP -m live -n 3 --dist loadfile tests/live

test-spark: $(VENV)/.tools
	$(BIN)/python $(PIP) pyspark
	SPARK_PYTHON=$(abspath $(BIN))/python $(BIN)/pytest -q -m spark tests/spark

accuracy: $(VENV)/.tools live-environment
	NODETOP_BIN=$(LIVE)/bin/nodetop $(BIN)/python -m benchmarks.accuracy $(ARGS)

accuracy-quiet: $(VENV)/.tools live-environment
	NODETOP_BIN=$(LIVE)/bin/nodetop $(BIN)/python -m benchmarks.quiet_accuracy $(ARGS)

bench: $(VENV)/.tools live-environment
	NODETOP_BIN=$(LIVE)/bin/nodetop $(BIN)/python -m benchmarks.speed $(ARGS)

constraints: $(VENV)/.tools
	(head -n 1 constraints.txt; $(BIN)/python -m pip freeze --exclude-editable) > constraints.new
	mv constraints.new constraints.txt

clean:
	rm -rf $(VENV) build dist *.egg-info
