# shellcheck shell=bash
# Part of gate.sh. Lints the evidence bundles into the log, and prints Markdown if any of them fails.

lint_bundles() {
  local pattern bundle matches failed=0 total=0 IFS=
  # macOS has bash 3, where `**` is `*`. Looking at fewer bundles than were asked for must not pass.
  if ! shopt -s globstar 2> /dev/null && [[ $INPUT_BUNDLES == *'**'* ]]; then
    echo "::error::This runner's bash has no ** pattern. Name each folder in the input bundles" >&2
    worsen 2
  fi
  while read -r pattern; do
    # With IFS empty this expands globs and splits nothing. A glob without a match stays, and is not found.
    # shellcheck disable=SC2206
    matches=($pattern)
    for bundle in "${matches[@]}"; do
      total=$((total + 1))
      assay evidence lint "--fail-on=$INPUT_FAIL_ON" -- "$bundle" < /dev/null >&2 || {
        worsen $?
        failed=$((failed + 1))
      }
    done
  done < <(lines "$INPUT_BUNDLES")
  if ((failed)); then
    echo "::error::$failed of $total evidence bundles are missing, do not verify or have findings" >&2
    printf '\n## ❌ Evidence lint failed\n\n%s of %s bundles. The job log has the findings.\n\n' "$failed" "$total"
  fi
}
