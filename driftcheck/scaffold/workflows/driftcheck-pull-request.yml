name: CRD drift in this change

on: [pull_request, merge_group]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: driftcheck-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/driftcheck@REF
        with:
          command: checklist
          comment: true
          base: origin/${{ github.base_ref }}
