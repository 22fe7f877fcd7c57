name: Assay
description: Check an LLM agent, or its traces, against a test suite and a tool-call policy.

inputs:
  config:
    description: The suite. By default eval.yaml; with `policy`, only if that file exists.
  policy:
    description: Policies, one a line, in place of the one that the suite names. All apply.
  trace-file:
    description: Files, folders or globs, one a line, in place of the traces that the suite names.
  target-cmd:
    description: The command that runs your agent, such as `python agent.py`, in place of traces. No shell runs it.
  cassettes:
    description: The folder of recorded model replies for that command, so that it needs no key.
  base-run:
    description: The run.json of the base branch. The comment then leads with what changed, and a regression fails.
  strict:
    description: Fail on warn, flaky and unstable too.
    default: "false"
  args:
    description: More arguments for `assay ci`, one a line, such as `--baseline=baseline.json`.
  working-directory:
    description: The folder to run in. Paths in the other inputs are relative to it.
    default: .
  bundles:
    description: Evidence bundles to verify and lint as well, as paths or globs, one a line.
  fail-on:
    description: The lowest severity of an evidence finding that fails (error, warn, info or none).
    default: error
  sarif:
    description: Upload the findings to code scanning. Needs the permission `security-events`.
    default: "true"
  comment:
    description: Keep one comment on the pull request. Needs the permission `pull-requests`.
    default: "true"
  category:
    description: Keeps the comments and alerts of several runs of one suite apart, as in a matrix.
  python-version:
    description: The Python that runs Assay. The job's own Python is left as it is.
    default: "3.14"
  extras:
    description: Assay's extras to install beside `cel`, separated by commas, such as `openai,local`.

outputs:
  exit-code:
    description: 0 passed, 1 the gate failed, 2 the input is wrong, 3 could not measure.
    value: ${{ steps.gate.outputs.exit-code }}
  findings:
    description: Whether there is an error or a warning to look at (true or false).
    value: ${{ steps.gate.outputs.findings }}
  verdict:
    description: With `base-run`, how the run compares with it (regressed, held or undecided).
    value: ${{ steps.gate.outputs.verdict }}
  reports-dir:
    description: The folder with junit.xml, sarif.json, summary.json, run.json, agent.jsonl and comment.md.
    value: ${{ steps.gate.outputs.reports-dir }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - name: Install Assay
      id: install
      shell: bash
      env:
        BASE_PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_EXTRAS: ${{ inputs.extras }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"

    - name: Run the gate
      id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ASSAY_PYTHON: ${{ steps.install.outputs.python }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_TRACE_FILE: ${{ inputs.trace-file }}
        INPUT_TARGET_CMD: ${{ inputs.target-cmd }}
        INPUT_CASSETTES: ${{ inputs.cassettes }}
        INPUT_BASE_RUN: ${{ inputs.base-run }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_BUNDLES: ${{ inputs.bundles }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_SARIF: ${{ inputs.sarif }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_CATEGORY: ${{ inputs.category }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        HEAD_REPOSITORY: ${{ github.event.pull_request.head.repo.full_name }}
      run: bash "$GITHUB_ACTION_PATH/action/gate.sh"

    - name: Upload SARIF
      if: steps.gate.outputs.upload == 'true'
      continue-on-error: true
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.gate.outputs.reports-dir }}/sarif.json

    - name: Find the comment
      id: comment
      if: steps.gate.outputs.comment == 'true'
      continue-on-error: true
      uses: peter-evans/find-comment@v4
      with:
        issue-number: ${{ github.event.pull_request.number }}
        comment-author: github-actions[bot]
        body-includes: ${{ steps.gate.outputs.marker }}

    - name: Write the comment
      if: steps.comment.outcome == 'success' && (steps.gate.outputs.findings == 'true' || steps.comment.outputs.comment-id != '')
      continue-on-error: true
      uses: peter-evans/create-or-update-comment@v5
      with:
        issue-number: ${{ github.event.pull_request.number }}
        comment-id: ${{ steps.comment.outputs.comment-id }}
        body-path: ${{ steps.gate.outputs.reports-dir }}/comment.md
        edit-mode: replace

    - name: Give the verdict
      shell: bash
      env:
        EXIT_CODE: ${{ steps.gate.outputs.exit-code }}
      run: exit "${EXIT_CODE:-3}"
