#!/usr/bin/env bash
# Installs Assay from the action's own checkout, into an environment that the job does not share.
set -euo pipefail

if [[ ! $INPUT_EXTRAS =~ ^[a-z,]*$ ]]; then
  echo "::error::The input extras takes names separated by commas, such as openai,local"
  exit 2
fi

environment=$(mktemp -d "$RUNNER_TEMP/assay-env.XXXXXX")
"$BASE_PYTHON" -m venv "$environment"
python=$environment/bin/python
[[ -e $python ]] || python=$environment/Scripts/python.exe

cd "$GITHUB_ACTION_PATH"
"$python" -m pip install --quiet --disable-pip-version-check ".${INPUT_EXTRAS:+[$INPUT_EXTRAS]}"
echo "python=$python" >> "$GITHUB_OUTPUT"
