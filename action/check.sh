#!/usr/bin/env bash
# Runs one `scoredeck check` with no store to keep, and tells GitHub how it ended.
set -euo pipefail

scratch=$(mktemp -d "$RUNNER_TEMP/scoredeck.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

in_repository() {
  git -C "${INPUT_AGENT%agent.py}" "$@"
}

pull_requests_base() {
  # GitHub checks out a merge, whose first parent may be newer than the base that the event names.
  if [[ $GITHUB_REF == refs/pull/*/merge && $(in_repository rev-parse HEAD) == "$GITHUB_SHA" ]]; then
    in_repository cat-file commit HEAD | sed -n '2s/^parent //p'
  else
    echo "$INPUT_BASE"
  fi
}

# Prints what to call a ref, having fetched it if need be. Scoredeck explains one that is still missing.
fetched() {
  local name depth=()
  for name in "$1" "origin/$1"; do
    if in_repository rev-parse --verify --quiet --end-of-options "$name^{commit}" >/dev/null; then
      echo "$1"
      return
    fi
  done
  if [[ $(in_repository rev-parse --is-shallow-repository) == true ]]; then
    depth=(--depth=1)
  fi
  if [[ $1 != HEAD* ]] && in_repository fetch --quiet --no-tags "${depth[@]}" -- origin "${1#origin/}"; then
    in_repository rev-parse 'FETCH_HEAD^{commit}'
  else
    echo "$1"
  fi
}

check() {
  local against=${INPUT_AGAINST:-git:$(pull_requests_base)} line words=()
  if [[ $against == git: ]]; then
    echo "Error: There is no pull request's base to check against. Name the old version in the input \`against\`." >&2
    return 2
  elif [[ $against == git:* ]]; then
    against=git:$(fetched "${against#git:}")
  fi
  while read -r line; do words+=(${line:+"--scorer=$line"}); done <<<"$INPUT_SCORERS"
  while read -r line; do words+=(${line:+"$line"}); done <<<"$INPUT_OPTIONS"

  unset SCOREDECK_DATABASE_URL
  SCOREDECK_HOME=$scratch/home SCOREDECK_AGENT_PYTHON=${SCOREDECK_AGENT_PYTHON:-$(command -v python || command -v python3)} \
    "$INPUT_PROGRAM" check "--agent=$INPUT_AGENT" "--against=$against" "${words[@]}" \
    ${INPUT_RULES:+"--rules=$INPUT_RULES"} ${INPUT_MAX_TRIES:+"--max-tries=$INPUT_MAX_TRIES"} \
    ${INPUT_BUDGET:+"--budget=$INPUT_BUDGET"} ${INPUT_JUNIT:+"--junit=$INPUT_JUNIT"} \
    "--markdown=$scratch/summary.md" --no-publish -- "$INPUT_DATASET"
}

# GitHub must not take a case's text, or an agent's, for a command of its own.
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$token"
status=0
check 2>&1 | tee "$scratch/log" || status=$?
echo "::$token::"

decisions=([0]=ship [1]=stop [3]=hold)
if [[ -s $scratch/summary.md ]]; then
  decision=${decisions[status]:-error}
else
  decision=error
  status=$((status ? status : 2))
  # Indented, so that it stays text.
  { printf '## Scoredeck could not decide\n\n' && tail -n 30 "$scratch/log" | sed 's/^/    /'; } >"$scratch/summary.md"
fi
{ echo && cat "$scratch/summary.md"; } >>"$GITHUB_STEP_SUMMARY"
echo "decision=$decision" >>"$GITHUB_OUTPUT"
exit "$status"
