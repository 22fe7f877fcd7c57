#!/usr/bin/env bash
# Runs the gate and says what the later steps should do. The verdict is the output `exit-code`, not this
# script's status, so that the upload and the comment still happen after a failure.
set -euo pipefail

# With -P, a folder called `assay` in the checkout is not imported in place of Assay.
assay() { "$ASSAY_PYTHON" -P -m assay "$@"; }
lines() { sed -e 's/^[[:space:]]*//' -e 's/[[:space:]]*$//' -e '/^$/d' <<< "$1"; }
output() { echo "$1=$2" >> "$GITHUB_OUTPUT"; }

# Assay's own order: wrong input, then could not measure, then failed.
code=0
worsen() {
  case $code,$1 in
    *,0 | 2,* | 3,1) ;;
    *,[12]) code=$1 ;;
    *) code=3 ;;
  esac
}

for switch in "strict=$INPUT_STRICT" "sarif=$INPUT_SARIF" "comment=$INPUT_COMMENT"; do
  if [[ ${switch#*=} != true && ${switch#*=} != false ]]; then
    echo "::error::The input ${switch%%=*} must be true or false"
    output exit-code 2
    exit 2
  fi
done

# A new folder, so that no report of an earlier step or from the checkout is taken for this run's.
reports=$(mktemp -d "$RUNNER_TEMP/assay-reports.XXXXXX")
words=(
  --report github --junit "$reports/junit.xml" --sarif "$reports/sarif.json" --pr-comment "$reports/run.md"
  --report "summary=$reports/summary.json" --report "json=$reports/run.json" --report "agent=$reports/agent.jsonl"
)
[[ -z $INPUT_CONFIG ]] || words+=("--config=$INPUT_CONFIG")
[[ -z $INPUT_TARGET_CMD ]] || words+=("--target-cmd=$INPUT_TARGET_CMD")
[[ -z $INPUT_CASSETTES ]] || words+=("--cassettes=$INPUT_CASSETTES")
[[ -z $INPUT_CATEGORY ]] || words+=("--report-option=sarif.category=$INPUT_CATEGORY")
[[ $INPUT_STRICT == false ]] || words+=(--strict)
while IFS= read -r path; do words+=("--policy=$path"); done < <(lines "$INPUT_POLICY")
while IFS= read -r path; do words+=("--trace-file=$path"); done < <(lines "$INPUT_TRACE_FILE")
while IFS= read -r word; do words+=("$word"); done < <(lines "$INPUT_ARGS")

assay ci "${words[@]}" || worsen $?
if [[ ! -s $reports/run.md ]]; then
  # Such as after `--help`, which exits 0, or a broken installation, which exits 1.
  worsen 3
  echo "::error::Assay wrote no report. Check the input args and the log above"
  printf '<!-- assay-report -->\n## ⚠️ Assay did not run\n\nSee the job log.\n' |
    tee -a "$GITHUB_STEP_SUMMARY" > "$reports/run.md"
fi
gate_code=$code

verdict=
if [[ -n $INPUT_BASE_RUN && -s $reports/run.json ]]; then
  status=0
  assay compare --format markdown -o "$reports/compare.md" --pr-comment "$reports/compared.md" \
    -- "$INPUT_BASE_RUN" "$reports/run.json" || status=$?
  if [[ -s $reports/compared.md ]]; then
    verdicts=([0]=held [1]=regressed [3]=undecided)
    verdict=${verdicts[status]}
    mv "$reports/compared.md" "$reports/run.md"
    cat "$reports/compare.md" >> "$GITHUB_STEP_SUMMARY"
    # Most suites have too few trials to decide, and the run has a verdict of its own.
    [[ $verdict == undecided ]] || worsen "$status"
  else
    worsen $((status == 2 ? 2 : 3))
    echo "::error::Assay could not compare with the base run. Check the input base-run and the log above"
    printf '## ⚠️ Assay could not compare with the base run\n\nSee the job log.\n\n' |
      tee -a "$GITHUB_STEP_SUMMARY" | cat - "$reports/run.md" > "$reports/compared.md"
    mv "$reports/compared.md" "$reports/run.md"
  fi
fi

# shellcheck source=action/evidence.sh
source "$GITHUB_ACTION_PATH/action/evidence.sh"
lint_bundles > "$reports/evidence.md"
cat "$reports/evidence.md" >> "$GITHUB_STEP_SUMMARY"

identity=$(printf '%s\n' "${GITHUB_WORKFLOW:-}" "${GITHUB_JOB:-}" "$INPUT_WORKING_DIRECTORY" "$INPUT_CONFIG" "$INPUT_POLICY" "$INPUT_CATEGORY" | cksum)
marker="<!-- assay-run: ${identity%% *} -->"
# A failed bundle comes first, so that the comment does not open with a pass.
{ cat "$reports/evidence.md" "$reports/run.md"; printf '\n%s\n' "$marker"; } > "$reports/comment.md"

findings=false upload=false comment=false
if [[ $code != 0 ]] || grep -q '"ruleId"' "$reports/sarif.json"; then findings=true; fi
# A fork's token cannot write. A fork that was deleted has no name.
can_write=false
if [[ -z $PULL_REQUEST || $HEAD_REPOSITORY == "$GITHUB_REPOSITORY" ]]; then can_write=true; fi
if [[ -n $PULL_REQUEST && $can_write == true ]]; then comment=$INPUT_COMMENT; fi
# Code scanning takes the upload of any `pull_request` run, whatever its token may do.
if [[ $can_write == true || ${GITHUB_EVENT_NAME:-pull_request} == pull_request ]]; then
  # Uploading a run that could not measure would close the alerts that it never looked at.
  if ((gate_code < 2)); then upload=$INPUT_SARIF; fi
fi

output exit-code "$code"
output verdict "$verdict"
output findings "$findings"
output upload "$upload"
output comment "$comment"
output marker "$marker"
output reports-dir "$reports"
