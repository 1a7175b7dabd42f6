name: Chart release checklist

on:
  pull_request:
    paths: ["**/Chart.yaml"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  checklist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The previous chart may be at a tag.
          persist-credentials: false
      - uses: OWNER/driftcheck@REF
        with:
          command: checklist
