name: test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1" # New releases of the dependencies arrive without a commit.
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  suite:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: | # The last is the default.
            3.15
            3.11
          cache: pip
      - run: .ci/run

  compiler:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      OPENBLAS_NUM_THREADS: "1"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
      - run: python -m pip install --editable . pytest pytest-xdist
      - run: >-
          python -m pytest -q -n 2
          tests/test_bounds.py
          tests/test_compiler.py
          tests/test_convolution_kernels.py
          tests/test_generated_arithmetic.py
          tests/test_jit.py
          tests/test_loops.py
          tests/test_rolled_control_flow.py
          tests/test_stored_plans.py
          tests/test_threads.py
          tests/test_vector_math.py

  versions:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: |
            3.15
            3.14
            3.11
      - run: make test-all
