name: Chart bumps

# Renovate's and Dependabot's pull requests run this too. Where the token is read-only, the report is in the step summary.
on: [pull_request, merge_group]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: driftcheck-gitops-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gitops:
    runs-on: ubuntu-latest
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
