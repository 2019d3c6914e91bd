# Each target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
PORT ?= 8000
NEWEST_PYTHON ?= 3.15
NEWEST := build/python-$(NEWEST_PYTHON)
# ONLY="engine test_core.py" limits test-newest or test-pretrained to those parts of tests/.
PARTS = $(addprefix tests/,$(ONLY))
# A process for each core, so each keeps to one thread.
PYTEST = OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-lowest test-newest test-pretrained test-slow test-browser oracle faults
.PHONY: install-newest bench docs site serve notebooks lint generated pictures

demo: .venv/has-core
	$(BIN)/tinygrad-edu demo --explain demo.html

# The ops come first, with a line each; then everything else.
test: .venv/has-dev
	$(PYTEST) -v tests/ops/test_every_op.py
	$(PYTEST) -q --ignore tests/ops/test_every_op.py

# The same tests in an environment of their own, with each ">=" of setup.cfg read as "==".
test-lowest: BIN := build/lowest/bin
test-lowest:
	$(PYTHON) -m venv --clear build/lowest
	sed -n 's/^ *\([A-Za-z0-9_-]*\)>=\([0-9.]*\).*/\1==\2/p' setup.cfg > build/lowest/versions.txt
	$(BIN)/pip install --quiet --constraint build/lowest/versions.txt --editable ".[dev]"
	$(PYTEST) -q

# The same tests on the newest Python, with the newest libraries. It needs micromamba.
# NEWEST_PYTHON=3.14 picks another version. Delete build/ to get newer libraries.
test-newest: BIN := $(NEWEST)/bin
test-newest: install-newest
	$(PYTEST) -q $(PARTS)

# The slow comparisons with PyTorch: its own sample inputs, edge values and random programs.
oracle: .venv/has-dev .venv/has-oracles
	$(PYTEST) -q -rP -m oracle

# Plant faults in every gradient rule, and count how many the tests catch.
faults: .venv/has-dev
	$(BIN)/python -m tests.ops.faults

# The models with their published weights, beside transformers. The first run downloads them.
test-pretrained: .venv/has-dev .venv/has-oracles
	$(PYTEST) -q -m pretrained $(PARTS)

# Further cases that "make test" has no time for, such as more MPI workers and more lab mistakes.
test-slow: .venv/has-dev .venv/has-oracles
	$(BIN)/pytest -q -m slow

# The engine under Pyodide in Node, and the site in Chromium. Screenshots go to build/screenshots.
test-browser: .venv/has-dev .venv/has-site
	$(BIN)/pytest -q -m browser

# Run it on an idle machine, with no OPENBLAS variables set.
bench: .venv/has-dev .venv/has-peers
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.scaling
	$(BIN)/python -m benchmarks.parallel
	$(BIN)/python -m benchmarks.ops
	$(BIN)/python -m benchmarks.transforms
	$(BIN)/python -m benchmarks.compiled

docs: .venv/has-docs
	rm -rf site
	$(BIN)/python -m docs.site site

# The docs, with JupyterLite to run the chapters and the labs: static files, for any web host.
site: .venv/has-site
	rm -rf site
	$(BIN)/python -m docs.lite site

serve: site
	$(BIN)/python -m http.server --bind 127.0.0.1 --directory site $(PORT)

# For a Jupyter of your own. A notebook that is already there is left as it is.
notebooks: .venv/has-notebooks
	$(BIN)/python -m docs.notebooks notebooks

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Renew what is written from the registry: the stubs, and the list of public names.
generated: .venv/has-dev
	$(BIN)/pytest -q tests/generated tests/test_public_api.py --redraw

# Run the docs' code, and keep the pictures that it draws.
pictures: .venv/has-dev
	$(BIN)/pytest -q tests/test_docs.py -m "" --redraw

.venv/has-core: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

# has-dev, has-docs and so on: the extra of that name.
.venv/has-%: .venv/has-core
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

install-newest: $(NEWEST)/has-dev

$(NEWEST)/has-dev: setup.cfg
	rm -rf $(NEWEST)
	micromamba create --quiet --yes --prefix $(abspath $(NEWEST)) --override-channels \
		--channel conda-forge python=$(NEWEST_PYTHON) pip
	$(NEWEST)/bin/pip install --quiet --editable ".[dev]"
	touch $@
