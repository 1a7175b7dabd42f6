name: driftcheck

on:
  pull_request:
  merge_group:
  schedule:
    - cron: "23 5 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: driftcheck-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  pull-request:
    name: CRDs in this change
    if: github.event_name == 'pull_request' || github.event_name == 'merge_group'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write # For the comment. With a fork's read-only token, the report is in the step summary.
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The previous chart may be at a tag.
          persist-credentials: false
      - uses: OWNER/driftcheck@REF
        with:
          command: checklist
          base: origin/${{ github.base_ref }}
          comment: true

  release:
    name: Release checklist
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The previous chart may be at a tag.
          persist-credentials: false
      - id: charts
        name: See whether a chart's version changes
        run: |
          changed="$(git diff --name-only -G'^version:' "origin/$GITHUB_BASE_REF...HEAD" -- '*Chart.yaml')"
          echo "released=${changed:+true}" >> "$GITHUB_OUTPUT"
      - if: steps.charts.outputs.released == 'true'
        uses: OWNER/driftcheck@REF
        with:
          command: checklist

  gitops:
    name: Chart bumps
    if: github.event_name == 'pull_request' || github.event_name == 'merge_group'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write # For the comment. With a bot's read-only token, the report is in the step summary.
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/driftcheck@REF
        with:
          command: gitops
          base: origin/${{ github.base_ref }}
          comment: true
          comment-key: gitops

  schedule:
    name: Keep an issue while a chart drifts
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      issues: write # To open, edit and close each target's issue.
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

  sync:
    name: Keep a pull request with the newest CRDs
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    permissions:
      contents: write # To push the branch driftcheck/sync/TARGET.
      pull-requests: write # To open, edit and close its pull request.
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # A chart may take its version from a tag.
          persist-credentials: false
      # Under Settings, Actions, General, allow GitHub Actions to create pull requests. The checks of a pull request
      # that a workflow's token opened wait for approval. To start them at once, give an app's token as `token`.
      - uses: OWNER/driftcheck@REF
        with:
          command: sync
          pr: true
          all: true
          app-version: latest
