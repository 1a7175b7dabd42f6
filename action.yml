name: driftcheck
description: Says what the Kubernetes API server will do to users' objects when a chart's CRDs drift from the release's.
branding:
  icon: git-pull-request
  color: orange

inputs:
  command:
    description: check, checklist, diff, lint, history, gitops, audit, sync, report or targets.
    default: check
  arguments:
    description: The command's own arguments, one a line. Targets for check and sync, sources for diff and lint, a path for gitops, files or directories for report.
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
  stored:
    description: "Paths of the objects as the cluster holds them, or kube:, one a line."
  old-set:
    description: For diff, KEY=VALUE for the old side, one a line.
  old-values:
    description: For diff, values files for the old side, one a line.
  deployer:
    description: helm, flux, flux-replace, argocd or argocd-ssa.
  context:
    description: For audit, the context of the kubeconfig.
  namespace:
    description: As for helm. For audit, the namespace whose releases are checked.
  release-name:
    description: The name of the Helm release.
  upstream-changes:
    description: For checklist, fail or note.
  kube-version:
    description: The Kubernetes to render and judge for.
  api-versions:
    description: API versions for helm, one a line.
  fail-on:
    description: error, warning, affected or never.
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
  write:
    description: For sync, change the files.
    default: "false"
  all:
    description: For sync, also bring over descriptions and version labels.
    default: "false"
  app-version:
    description: For sync, set appVersion first; latest is the newest stable release.
  pr:
    description: "For sync, keep one pull request with the repair. Needs contents: write and pull-requests: write."
    default: "false"
  token:
    description: For reading releases, and for the comment, the issues and sync's pull request.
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
  shards:
    description: For the command targets, a JSON list of at most 256 groups of them, each ready to be the input arguments.
    value: ${{ steps.run.outputs.shards }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      # It has no build for some self-hosted runners, whose own python3 then serves.
      continue-on-error: true
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install driftcheck
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        home="$RUNNER_TEMP/driftcheck"
        # setup-python's builds look for their library at a path that only hosted runners have.
        library="$(dirname "${PYTHON:-/}")/../lib"
        fits='import sys, ensurepip; sys.exit(not (3, 11) <= sys.version_info < (3, 15))'
        if [ -z "$PYTHON" ] || ! LD_LIBRARY_PATH="$library" "$PYTHON" -I -c "$fits"; then
          PYTHON=python3 library=
          if ! python3 -I -c "$fits"; then
            echo "::error::driftcheck needs Python 3.11 to 3.14 with venv, and this runner has none. Install it."
            exit 2
          fi
        fi
        mkdir -p "$home"
        : > "$home/environment"
        if [ -n "$library" ]; then
          printf 'export LD_LIBRARY_PATH=%q\n' "$library${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" > "$home/environment"
        fi
        . "$home/environment"
        "$PYTHON" -I -m venv "$home"
        "$home/bin/pip" install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"

    - id: cache
      name: Find the cache
      shell: bash
      # Any pull request can read what is saved, so that is only the public programs that driftcheck fetches. Its
      # other entries can hold private charts and secret values.
      # In a container job, the runner's context has the host's path.
      run: printf 'path=%s\n' "$RUNNER_TEMP/driftcheck-cache/tools" >> "$GITHUB_OUTPUT"

    - id: restore
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.cache.outputs.path }}
        key: driftcheck-tools-${{ runner.os }}-${{ runner.arch }}-${{ github.job }}-
        restore-keys: driftcheck-tools-${{ runner.os }}-${{ runner.arch }}-${{ github.job }}-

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
        IN_STORED: ${{ inputs.stored }}
        IN_OLD_SET: ${{ inputs.old-set }}
        IN_OLD_VALUES: ${{ inputs.old-values }}
        IN_DEPLOYER: ${{ inputs.deployer }}
        IN_CONTEXT: ${{ inputs.context }}
        IN_NAMESPACE: ${{ inputs.namespace }}
        IN_RELEASE_NAME: ${{ inputs.release-name }}
        IN_UPSTREAM_CHANGES: ${{ inputs.upstream-changes }}
        IN_WRITE: ${{ inputs.write }}
        IN_ALL: ${{ inputs.all }}
        IN_APP_VERSION: ${{ inputs.app-version }}
        IN_PR: ${{ inputs.pr }}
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
        . "$RUNNER_TEMP/driftcheck/environment"
        driftcheck="$RUNNER_TEMP/driftcheck/bin/driftcheck"
        export DRIFTCHECK_CACHE_DIR="$RUNNER_TEMP/driftcheck-cache"
        words=()
        each() { while read -r line; do [ -z "$line" ] || words+=("$1$line"); done <<< "${2//$'\r'/}"; }
        switch() { case "$2" in true | True | TRUE) words+=("$1") ;; esac; }

        each --config= "$IN_CONFIG"
        case "$IN_COMMAND" in
          check | checklist | diff | lint | history | gitops | audit | sync | report) ;;
          targets)
            targets="$("$driftcheck" targets "${words[@]}")"
            shards="$("$driftcheck" targets --shards=256 "${words[@]}")"
            printf 'targets=%s\nshards=%s\ncode=0\n' "$targets" "$shards" >> "$GITHUB_OUTPUT"
            exit ;;
          *)
            echo "::error::The input command must be check, checklist, diff, lint, history, gitops, audit, sync, report or targets."
            printf 'status=error\ncode=2\n' >> "$GITHUB_OUTPUT"
            exit ;;
        esac

        each --release= "$IN_RELEASE"
        each --chart= "$IN_CHART"
        each --previous= "$IN_PREVIOUS"
        each --set= "$IN_SET"
        each --values= "$IN_VALUES"
        each --manifests= "$IN_MANIFESTS"
        each --stored= "$IN_STORED"
        each --old-set= "$IN_OLD_SET"
        each --old-values= "$IN_OLD_VALUES"
        each --deployer= "$IN_DEPLOYER"
        each --context= "$IN_CONTEXT"
        each --namespace= "$IN_NAMESPACE"
        each --release-name= "$IN_RELEASE_NAME"
        each --upstream-changes= "$IN_UPSTREAM_CHANGES"
        each --app-version= "$IN_APP_VERSION"
        each --kube-version= "$IN_KUBE_VERSION"
        each --api-versions= "$IN_API_VERSIONS"
        each --fail-on= "$IN_FAIL_ON"
        each --base= "$IN_BASE"
        switch --prove "$IN_PROVE"
        switch --why "$IN_WHY"
        switch --write "$IN_WRITE"
        switch --all "$IN_ALL"
        switch --pr "$IN_PR"
        words+=(--)
        if [ "$IN_COMMAND" = report ]; then
          IN_ARGUMENTS="$(while read -r pattern; do compgen -G "$pattern" || echo "$pattern"; done <<< "$IN_ARGUMENTS")"
        fi
        each "" "$IN_ARGUMENTS"

        code=0
        if [ "$IN_COMMAND" = sync ]; then
          # The patch holds the CRDs' own text, which the runner must not read as commands.
          pause="$("$RUNNER_TEMP/driftcheck/bin/python" -I -c 'import secrets; print(secrets.token_hex())')"
          echo "::stop-commands::$pause"
          "$driftcheck" sync "${words[@]}" || code=$?
          echo "::$pause::"
          statuses=(pass fail)
          printf 'status=%s\ncode=%s\n' "${statuses[$code]:-error}" "$code" >> "$GITHUB_OUTPUT"
          exit
        fi

        # The verdict is in the report, so the first exit status is not needed.
        report="$(mktemp -d "$RUNNER_TEMP/driftcheck-report.XXXXXX")/report.json"
        "$driftcheck" "$IN_COMMAND" --format=json --output="$report" "${words[@]}" || true

        words=(--format=github)
        switch --comment "$IN_COMMENT"
        each --comment-key= "$IN_COMMENT_KEY"
        switch --issue "$IN_ISSUE"
        "$driftcheck" report "${words[@]}" -- "$report" || code=$?
        contents=
        if [ -d "$DRIFTCHECK_CACHE_DIR/tools" ]; then
          contents="$(ls -R "$DRIFTCHECK_CACHE_DIR/tools" | cksum | cut -d ' ' -f 1 || true)"
        fi
        printf 'report=%s\ncode=%s\ncache=%s\n' "$report" "$code" "$contents" >> "$GITHUB_OUTPUT"

    - uses: actions/cache/save@v5
      if: steps.run.outputs.cache && !endsWith(steps.restore.outputs.cache-matched-key, steps.run.outputs.cache)
      with:
        path: ${{ steps.cache.outputs.path }}
        key: driftcheck-tools-${{ runner.os }}-${{ runner.arch }}-${{ github.job }}-${{ steps.run.outputs.cache }}

    - name: Verdict
      shell: bash
      env:
        CODE: ${{ steps.run.outputs.code }}
      run: exit "${CODE:-2}"
