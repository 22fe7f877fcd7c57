#!/usr/bin/env bash
# Installs Assay from the action's own checkout, into an environment that the job does not share.
set -euo pipefail

if [[ ! $INPUT_EXTRAS =~ ^[a-z,]*$ ]]; then
  echo "::error::The input extras takes names separated by commas, such as openai,local"
  exit 2
fi

# setup-python's Linux builds look for libpython under /opt/hostedtoolcache. In a container job or on a self-hosted
# runner they lie elsewhere, and with `update-environment: false` nothing else tells the loader where.
libraries=$(dirname "$BASE_PYTHON")/../lib
moved=false
if [[ $BASE_PYTHON != /opt/hostedtoolcache/* ]] && compgen -G "$libraries/libpython*.so*" > /dev/null; then
  moved=true
  export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
fi

environment=$(mktemp -d "$RUNNER_TEMP/assay-env.XXXXXX")
"$BASE_PYTHON" -m venv "$environment"
python=$environment/bin/python
[[ -e $python ]] || python=$environment/Scripts/python.exe

cd "$GITHUB_ACTION_PATH"
"$python" -m pip install --quiet --disable-pip-version-check ".${INPUT_EXTRAS:+[$INPUT_EXTRAS]}"
# It has wheels only, and not for every Python. Without it, a policy that has conditions exits 2.
"$python" -m pip install --quiet --disable-pip-version-check cel-expr-python ||
  echo "::warning::The extra cel has no build for this Python, so policies cannot have conditions"
if [[ $moved == true ]]; then
  # The later steps get the setting through a launcher, so that the job's own Python is left as it is.
  launcher=$environment/bin/assay-python
  printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$LD_LIBRARY_PATH" "$python" > "$launcher"
  chmod +x "$launcher"
  python=$launcher
fi
echo "python=$python" >> "$GITHUB_OUTPUT"
