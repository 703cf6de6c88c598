#!/usr/bin/env bash
# Checks action.yml with actionlint, which reads the steps of workflows only. So the steps are checked as those of
# a workflow with the same inputs, and the rest of the file through a workflow that uses the action.
set -euo pipefail
cd "$(dirname "$0")/.."
project=$(mktemp -d)
trap 'rm -r "$project"' EXIT
mkdir -p "$project/.git" "$project/.github/workflows"
cp action.yml "$project"
{
    printf 'on:\n  workflow_call:\n    inputs:\n'
    sed -n '/^inputs:/,/^outputs:/s/^  \([a-z-]*\):$/      \1: { type: string }/p' action.yml
    printf 'jobs:\n  caller:\n    runs-on: ubuntu-latest\n    steps:\n      - uses: ./\n'
    printf '  steps:\n    runs-on: ubuntu-latest\n    steps:\n'
    sed '1,/^  steps:/d' action.yml
} > "$project/.github/workflows/action.yml"
shellcheck action/*.sh
(cd "$project" && actionlint)
