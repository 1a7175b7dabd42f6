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
      targets: ${{ steps.list.outputs.targets }}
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
        target: ${{ fromJSON(needs.list.outputs.targets) }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: check
        uses: OWNER/driftcheck@REF
        continue-on-error: true
        with:
          arguments: ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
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
      - uses: actions/download-artifact@v4
        with:
          pattern: driftcheck-*
          path: reports
      - uses: OWNER/driftcheck@REF
        with:
          command: report
          arguments: reports/*/report.json
          # With the config, a target whose job died counts as an error.
          config: driftcheck.toml
          issue: true
          fail-on: never
