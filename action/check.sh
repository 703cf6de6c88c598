#!/usr/bin/env bash
# The work of the GitHub Action. action.yml explains SUITE, POLICY, BASE and COMPARE_OPTIONS.
# The comparison runs even when the suite fails, as that is when a reviewer most needs it.
set -uo pipefail

say() { printf '%s\n\n' "$1" >> "$GITHUB_STEP_SUMMARY"; }

# Indented, the text is shown as it is, whatever characters a scenario's names hold.
quote() { sed 's/^/    /' "$1" >> "$GITHUB_STEP_SUMMARY" && say ""; }

compare() {
    local policy=${POLICY:-$SUITE/policy.toml} options earlier code
    read -ra options <<< "${COMPARE_OPTIONS:-}"
    if [[ ! -f $policy && -z ${POLICY:-} && ${#options[@]} -eq 0 ]]; then
        say "No policy was compared: the suite has no policy.toml, and the input \`policy\` names none."
        return 0
    fi
    # GitHub gives zeros for the first push of a branch, and nothing for a run that was started by hand.
    if [[ ${BASE:-} =~ ^0*$ ]]; then
        say "This run has no earlier commit, so the policy is compared with the documented protocol."
        earlier=builtin:default
    else
        # The whole tree is unpacked, since a policy can extend other files.
        local commit=$BASE tree
        if ! git cat-file -e "$BASE^{commit}" 2> /dev/null; then
            git fetch --quiet --depth=1 origin -- "$BASE" || { say "The earlier commit could not be fetched."; return 2; }
            commit=FETCH_HEAD
        fi
        tree=$(mktemp -d)
        GIT_INDEX_FILE=$tree/index git --work-tree="$tree" checkout --quiet "$commit" -- :/ || return 2
        earlier=$tree/${policy#"$PWD"/}
        if [[ ! -f $earlier ]]; then
            say "The policy is new, so it is compared with the documented protocol."
            earlier=builtin:default
        fi
    fi
    dvasim compare "$earlier" "$policy" --markdown "$RESULTS/comparison.md" ${options[@]+"${options[@]}"} 2>&1 |
        tee "$RESULTS/comparison.txt"
    code=$?
    if ((code < 2)); then
        cat "$RESULTS/comparison.md" >> "$GITHUB_STEP_SUMMARY"
    else
        say "### The policies could not be compared"
        quote "$RESULTS/comparison.txt"
    fi
    return $code
}

mkdir -p "$RESULTS"
dvasim test "$SUITE" --junit "$RESULTS/junit.xml" 2>&1 | tee "$RESULTS/test.txt"
tested=$?
compare
compared=$?
if ((tested == 0)); then say $'\n### The suite passed'; else say $'\n### The suite failed'; fi
quote "$RESULTS/test.txt"
exit $((tested > compared ? tested : compared))
