PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test fuzz fuzz-whole fuzz-state test-gpu lint stubs check-install bench peers

demo: .venv/demo-installed
	$(BIN)/python examples/outbreak.py
	$(BIN)/opgraft run examples/lenet.py build/digits
	$(BIN)/opgraft export build/digits/lenet build/digits/images.npy -o build/digits/lenet.onnx

.PHONY: docs
docs: .venv/docs-installed
	$(BIN)/mkdocs build

test: lint
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2

.PHONY: test-all test-newest
# For example: make test-all ARGS=tests/test_jit.py
test-all: test-newest
	$(PYTHON) tests/check_versions.py oldest -q -n 2 $(ARGS)
	$(PYTHON) tests/check_versions.py newest -q -n 2 $(ARGS)

# What a new Python is likeliest to break: syntax trees, reference counts, annotations and processes.
test-newest:
	$(PYTHON) tests/check_versions.py newest --python 3.15 --only pytest,pandas -q \
		tests/test_jit.py tests/test_views.py tests/test_loop_semantics.py \
		tests/test_python_op.py::test_a_deferred_annotation_may_name_what_only_type_checkers_import \
		tests/test_processes.py::test_workers_need_no_main_guard_and_take_a_lambda

test-gpu: .venv/dev-installed .venv/cuda-installed
	$(BIN)/pytest -q -n 8 --real-gpu
	$(BIN)/python benchmarks/gpu.py

# For example: make fuzz PROGRAMS=1000 SEED=7. COMPILED is the share that also runs as native code.
PROGRAMS ?= 20000
SEED ?= 0
COMPILED ?= 1
fuzz: .venv/dev-installed
	OPENBLAS_NUM_THREADS=1 PYTHONPATH=src:tests $(BIN)/python -m fuzz \
		--programs $(PROGRAMS) --seed $(SEED) --compiled $(COMPILED)

# Functions with loops and branches, which take some seconds each.
fuzz-whole: .venv/dev-installed
	OPENBLAS_NUM_THREADS=1 PYTHONPATH=src:tests $(BIN)/python -m fuzz.whole \
		--programs $(PROGRAMS) --seed $(SEED)

# Functions that read and change Python's state, under each transformation.
fuzz-state: .venv/dev-installed
	OPENBLAS_NUM_THREADS=1 PYTHONPATH=src:tests $(BIN)/python -m fuzz.state \
		--programs $(PROGRAMS) --seed $(SEED)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

stubs: .venv/dev-installed
	PYTHONPATH=src:tests $(BIN)/python -m stubs

check-install:
	$(PYTHON) tests/check_install.py --oldest
	$(PYTHON) tests/check_install.py

# For example: make bench ARGS="--checkpoint models/face"
bench: .venv/demo-installed
	$(BIN)/python -m benchmarks --chart docs/performance.svg $(ARGS)

peers:
	$(PYTHON) -m benchmarks.install_peers

.venv/%-installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
