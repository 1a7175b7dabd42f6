name: CRD drift, one job for each target

on:
  schedule:
    - cron: "23 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: driftcheck-issues

jobs:
  list:
    runs-on: ubuntu-latest
    outputs:
      shards: ${{ steps.list.outputs.shards }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: list
        uses: OWNER/driftcheck@REF
        with:
          command: targets

  check:
    needs: list
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      max-parallel: 8
      matrix:
        # One target in each, until there are more than the 256 jobs that a matrix holds.
        targets: ${{ fromJSON(needs.list.outputs.shards) }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # A chart may take its version from a tag.
          persist-credentials: false
      - id: check
        uses: OWNER/driftcheck@REF
        continue-on-error: true
        with:
          arguments: ${{ matrix.targets }}
      - uses: actions/upload-artifact@v6
        with:
          name: driftcheck-${{ strategy.job-index }}
          path: ${{ steps.check.outputs.report }}

  merge:
    needs: check
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      issues: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          pattern: driftcheck-*
          path: reports
      - uses: OWNER/driftcheck@REF
        with:
          command: report
          arguments: reports
          # With the config, a target whose job died counts as an error.
          config: ${{ hashFiles('driftcheck.toml') && 'driftcheck.toml' || '.github/driftcheck.toml' }}
          issue: true
          fail-on: never
