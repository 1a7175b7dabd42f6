name: Wheel

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Build the wheel
        run: python -m pip wheel --no-deps --wheel-dir dist .
      - name: Check that it installs, and has the tag's version
        run: |
          python -m pip install dist/*.whl
          test "$(driftcheck --version)" = "driftcheck ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v6
        with:
          name: wheel
          path: dist/*.whl
