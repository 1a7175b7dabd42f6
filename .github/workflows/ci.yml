name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      matrix:
        python: ["3.11", "3.14"] # The oldest and the newest that pyproject.toml allows.
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run
        env:
          DRIFTCHECK_CORPUS: "" # The corpus is not in this repository, so its tests skip here.

  macos:
    runs-on: macos-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      # conda-forge has no etcd for this platform. The demo runs helm, and these tests need no other program.
      - run: make demo quick
        env:
          DRIFTCHECK_CORPUS: ""

  lowest-dependencies:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install the lowest version of each dependency
        run: |
          make tools
          .venv/bin/pip install --quiet uv
          .venv/bin/uv pip compile --quiet --resolution lowest-direct --output-file lowest.txt pyproject.toml
          .venv/bin/uv pip install --requirement lowest.txt
      - run: make demo quick
        env:
          DRIFTCHECK_CORPUS: ""
