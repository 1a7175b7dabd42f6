name: CRD sync

on:
  schedule:
    - cron: "41 4 * * *"
  workflow_dispatch:

permissions: {}

concurrency: driftcheck-sync

jobs:
  sync:
    name: Keep a pull request with the newest CRDs
    runs-on: ubuntu-latest
    permissions:
      contents: write # To push the branch driftcheck/sync/TARGET.
      pull-requests: write # To open, edit and close its pull request.
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # A chart may take its version from a tag.
          persist-credentials: false
      # Under Settings, Actions, General, allow GitHub Actions to create pull requests.
      # A workflow's own token starts no checks on the pull request. Close and reopen it to start them, or give an
      # app's token as the input `token`.
      - uses: OWNER/driftcheck@REF
        with:
          command: sync
          pr: true
          all: true
          app-version: latest
