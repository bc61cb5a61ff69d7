# Every target sets up what it needs in .venv. Only Python 3.11+ and make must be there.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DB ?= out/geofair.duckdb
RUN ?= candidates
SCHEME ?= majority
BASIS ?= items
# Recipes read these from the environment, so that the shell takes any path as it is.
export COUNTRIES CANDIDATES RATINGS DB RUN SCHEME BASIS ORDER DATA BOOKS SEEDS ONLY

.PHONY: demo run paper test test-all lint generated bench bench-peers

$(VENV)/installed-%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter base,$*),,[$*])"
	@# The extra `models`, one library at a time, as far as this platform has wheels.
	@for library in $$(sed -n 's/^models = //p' pyproject.toml | tr -d '[],"'); do \
	  $(BIN)/python -m pip install --quiet --only-binary :all: "$$library" 2>/dev/null || \
	    echo "Left out $$library, which pip could not install from a wheel. Only its models need it." >&2; \
	done
	touch $@

demo: $(VENV)/installed-base
	$(BIN)/python -m geofair_db.study.demo --out out/demo

run: $(VENV)/installed-base
	@test -n "$$COUNTRIES" -a -n "$$CANDIDATES" || \
	  { echo "Usage: make run COUNTRIES=file CANDIDATES=file [RATINGS=file] [SCHEME=majority] [BASIS=items]" >&2; exit 2; }
	@GEOFAIR=$(BIN)/geofair sh examples/run.sh

paper: $(VENV)/installed-base
	$(BIN)/python -m geofair_db.study $${DATA:+--data "$$DATA"} $${BOOKS:+--book-crossing "$$BOOKS"} \
	  $${RATINGS:+--ratings "$$RATINGS"} $${COUNTRIES:+--countries "$$COUNTRIES"} $${SEEDS:+--seeds $$SEEDS}

test: $(VENV)/installed-test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

test-all: $(VENV)/installed-test-all test

# dbt pins a library that mypy needs newer, so the checkers get an environment of their own.
lint:
	$(MAKE) VENV=.venv-lint .venv-lint/installed-lint
	.venv-lint/bin/ruff check
	.venv-lint/bin/ruff format --check
	.venv-lint/bin/mypy

# The files that are made from sql/ and the verbs.
generated: $(VENV)/installed-test
	$(BIN)/python -m geofair_db.engines.dbt
	$(BIN)/python -m geofair_db.cli.reference docs/reference.md

bench: $(VENV)/installed-test
	$(BIN)/python -m benchmarks $${DATA:+--data "$$DATA"} $${ONLY:+--only $$ONLY}

bench-peers: $(VENV)/installed-bench
	$(BIN)/python -m benchmarks.peers $${DATA:+--data "$$DATA"}
