name: driftcheck
description: Says what the Kubernetes API server will do to users' objects when a chart's CRDs drift from the release's.
branding:
  icon: git-pull-request
  color: orange

inputs:
  command:
    description: check, checklist, diff, lint, history, report or targets.
    default: check
  arguments:
    description: The command's own arguments, one a line. Targets for check, sources for diff and lint, file patterns for report.
  config:
    description: The config, if not driftcheck.toml or .github/driftcheck.toml.
  release:
    description: The release's source, instead of a config. Several go one a line.
  chart:
    description: The chart's source, instead of a config.
  previous:
    description: For checklist, the chart that users upgrade from.
  set:
    description: KEY=VALUE for helm, one a line.
  values:
    description: Values files, one a line.
  manifests:
    description: Paths of your own objects, one a line.
  kube-version:
    description: The Kubernetes to render and judge for.
  api-versions:
    description: API versions for helm, one a line.
  fail-on:
    description: error, warning or never.
  base:
    description: Count only the findings that are new since this git ref.
  prove:
    description: Try the findings on a throw-away API server.
    default: "false"
  why:
    description: Look for the earlier release that a drifted CRD came from.
    default: "false"
  comment:
    description: "Keep one comment on the pull request. Needs pull-requests: write."
    default: "false"
  comment-key:
    description: Tells apart the comments of several jobs.
  issue:
    description: "Keep one tracking issue for each target. Needs issues: write."
    default: "false"
  token:
    description: For reading releases, and for the comment and issues.
    default: ${{ github.token }}

outputs:
  status:
    description: pass, fail or error.
    value: ${{ steps.run.outputs.status }}
  errors:
    description: The number of errors that are not ignored.
    value: ${{ steps.run.outputs.errors }}
  warnings:
    description: The number of warnings that are not ignored.
    value: ${{ steps.run.outputs.warnings }}
  report:
    description: The path of the JSON report.
    value: ${{ steps.run.outputs.report }}
  targets:
    description: For the command targets, their names as a JSON list.
    value: ${{ steps.run.outputs.targets }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install driftcheck
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "${PYTHON:-python3}" -I -m venv "$RUNNER_TEMP/driftcheck"
        "$RUNNER_TEMP/driftcheck/bin/pip" install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"

    - id: restore
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/driftcheck-cache
        key: driftcheck-${{ runner.os }}-${{ github.job }}-
        restore-keys: driftcheck-${{ runner.os }}-${{ github.job }}-

    - id: run
      name: Run driftcheck
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        IN_COMMAND: ${{ inputs.command }}
        IN_ARGUMENTS: ${{ inputs.arguments }}
        IN_CONFIG: ${{ inputs.config }}
        IN_RELEASE: ${{ inputs.release }}
        IN_CHART: ${{ inputs.chart }}
        IN_PREVIOUS: ${{ inputs.previous }}
        IN_SET: ${{ inputs.set }}
        IN_VALUES: ${{ inputs.values }}
        IN_MANIFESTS: ${{ inputs.manifests }}
        IN_KUBE_VERSION: ${{ inputs.kube-version }}
        IN_API_VERSIONS: ${{ inputs.api-versions }}
        IN_FAIL_ON: ${{ inputs.fail-on }}
        IN_BASE: ${{ inputs.base }}
        IN_PROVE: ${{ inputs.prove }}
        IN_WHY: ${{ inputs.why }}
        IN_COMMENT: ${{ inputs.comment }}
        IN_COMMENT_KEY: ${{ inputs.comment-key }}
        IN_ISSUE: ${{ inputs.issue }}
      run: |
        driftcheck="$RUNNER_TEMP/driftcheck/bin/driftcheck"
        export DRIFTCHECK_CACHE_DIR="$RUNNER_TEMP/driftcheck-cache"
        words=()
        each() { while read -r line; do [ -z "$line" ] || words+=("$1$line"); done <<< "${2//$'\r'/}"; }
        switch() { case "$2" in true | True | TRUE) words+=("$1") ;; esac; }

        each --config= "$IN_CONFIG"
        case "$IN_COMMAND" in
          check | checklist | diff | lint | history | report) ;;
          targets)
            targets="$("$driftcheck" targets "${words[@]}")"
            printf 'targets=%s\ncode=0\n' "$targets" >> "$GITHUB_OUTPUT"
            exit ;;
          *)
            echo "::error::The input command must be check, checklist, diff, lint, history, report or targets."
            printf 'status=error\ncode=2\n' >> "$GITHUB_OUTPUT"
            exit ;;
        esac

        each --release= "$IN_RELEASE"
        each --chart= "$IN_CHART"
        each --previous= "$IN_PREVIOUS"
        each --set= "$IN_SET"
        each --values= "$IN_VALUES"
        each --manifests= "$IN_MANIFESTS"
        each --kube-version= "$IN_KUBE_VERSION"
        each --api-versions= "$IN_API_VERSIONS"
        each --fail-on= "$IN_FAIL_ON"
        each --base= "$IN_BASE"
        switch --prove "$IN_PROVE"
        switch --why "$IN_WHY"
        words+=(--)
        if [ "$IN_COMMAND" = report ]; then
          IN_ARGUMENTS="$(while read -r pattern; do compgen -G "$pattern" || echo "$pattern"; done <<< "$IN_ARGUMENTS")"
        fi
        each "" "$IN_ARGUMENTS"

        # The verdict is in the report, so the first exit status is not needed.
        report="$(mktemp -d "$RUNNER_TEMP/driftcheck-report.XXXXXX")/report.json"
        "$driftcheck" "$IN_COMMAND" --format=json --output="$report" "${words[@]}" || true

        words=(--format=github)
        switch --comment "$IN_COMMENT"
        each --comment-key= "$IN_COMMENT_KEY"
        switch --issue "$IN_ISSUE"
        code=0
        "$driftcheck" report "${words[@]}" -- "$report" || code=$?
        contents="$(ls -R "$DRIFTCHECK_CACHE_DIR" 2>/dev/null | cksum | cut -d ' ' -f 1 || true)"
        printf 'report=%s\ncode=%s\ncache=%s\n' "$report" "$code" "$contents" >> "$GITHUB_OUTPUT"

    - uses: actions/cache/save@v4
      if: steps.run.outputs.cache && !endsWith(steps.restore.outputs.cache-matched-key, steps.run.outputs.cache)
      with:
        path: ${{ runner.temp }}/driftcheck-cache
        key: driftcheck-${{ runner.os }}-${{ github.job }}-${{ steps.run.outputs.cache }}

    - name: Verdict
      shell: bash
      env:
        CODE: ${{ steps.run.outputs.code }}
      run: exit "${CODE:-2}"
