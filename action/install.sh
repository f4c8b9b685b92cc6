#!/usr/bin/env bash
# Installs Scoredeck from this action's own checkout, into an environment that nothing else uses.
set -euo pipefail
trap 'printf "\n## Scoredeck could not be installed\n\nThe log of this job says why.\n" >>"$GITHUB_STEP_SUMMARY"' ERR

environment=$(mktemp -d "$RUNNER_TEMP/scoredeck.XXXXXX")
packages=("$GITHUB_ACTION_PATH")
if [[ $INPUT_SCORER_REQUIREMENTS ]]; then
  packages+=(--requirement "$(realpath "$INPUT_SCORER_REQUIREMENTS")")
fi

# Away from the project, whose modules and settings for uv are not meant for this.
cd "$environment"
"$INPUT_PYTHON" -I -m venv .
bin/python -I -m pip install --quiet --disable-pip-version-check uv
bin/uv pip install --quiet --compile-bytecode --python bin/python "${packages[@]}"
echo "program=$environment/bin/scoredeck" >>"$GITHUB_OUTPUT"
