name: CRD drift

on:
  schedule:
    - cron: "23 5 * * *"
  workflow_dispatch:

permissions:
  contents: read
  issues: write

concurrency: driftcheck-issues

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # A chart may take its version from a tag.
          persist-credentials: false
      - uses: OWNER/driftcheck@REF
        with:
          issue: true
          # The issue is the alarm. The run itself fails only if it could not check.
          fail-on: never
