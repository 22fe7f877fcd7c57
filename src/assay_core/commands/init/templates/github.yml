name: Assay

on:
  pull_request:
  merge_group:
  push:
    branches: [main, master]

permissions:
  contents: read

env:
  # Where pip gets Assay: a git+https URL with a commit, or a wheel in this repository. It is not on PyPI.
  ASSAY_SOURCE: @source@

jobs:
  assay:
    runs-on: ubuntu-latest
    permissions:
      actions: read
      contents: read
      pull-requests: write
      security-events: write
    strategy:
      fail-fast: false
      matrix:
        suite: @suites@
    env:
      SUITE: ${{ matrix.suite }}
      SAME_REPOSITORY: ${{ !github.event.pull_request || github.event.pull_request.head.repo.full_name == github.repository }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"

      - name: Install Assay
        run: |
          if [ -z "$ASSAY_SOURCE" ]; then
            echo "::error::Fill in ASSAY_SOURCE at the top of .github/workflows/assay.yml"
            exit 2
          fi
          python -m pip install -- "$ASSAY_SOURCE" cel-expr-python

@agent_steps@      - name: Run the gate
        id: gate
        run: |
          mkdir -p .assay/reports
          code=0
          assay ci --config "$SUITE"@agent_flags@ --report github --pr-comment .assay/reports/comment.md \
            --junit .assay/reports/junit.xml --sarif .assay/reports/sarif.json || code=$?
          echo "exit-code=$code" >> "$GITHUB_OUTPUT"
          if [ "$code" != 0 ] || grep -q '"ruleId"' .assay/reports/sarif.json; then
            echo "findings=true" >> "$GITHUB_OUTPUT"
          fi
          echo "<!-- assay-suite: $SUITE -->" >> .assay/reports/comment.md
          exit "$code"

      # A run that could not measure is not uploaded: it would close the alerts that it never looked at.
      - name: Upload SARIF
        if: ${{ !cancelled() && (steps.gate.outputs.exit-code == '0' || steps.gate.outputs.exit-code == '1') }}
        continue-on-error: true
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: .assay/reports/sarif.json

      - name: Find the comment
        id: comment
        if: ${{ !cancelled() && env.SAME_REPOSITORY == 'true' && github.event.pull_request && steps.gate.outputs.exit-code != '' }}
        continue-on-error: true
        uses: peter-evans/find-comment@v4
        with:
          issue-number: ${{ github.event.pull_request.number }}
          comment-author: github-actions[bot]
          body-includes: "<!-- assay-suite: ${{ matrix.suite }} -->"

      - name: Write the comment
        if: ${{ !cancelled() && steps.comment.outcome == 'success' && (steps.gate.outputs.findings == 'true' || steps.comment.outputs.comment-id != '') }}
        continue-on-error: true
        uses: peter-evans/create-or-update-comment@v5
        with:
          issue-number: ${{ github.event.pull_request.number }}
          comment-id: ${{ steps.comment.outputs.comment-id }}
          body-path: .assay/reports/comment.md
          edit-mode: replace
