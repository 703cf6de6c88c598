name: dvasim
description: Run a dvasim suite, keep its JUnit file, and show what a change of policy newly lets through.

inputs:
  suite:
    description: The folder of scenarios, or one scenario.
    default: governance
  policy:
    description: The policy to compare with its earlier version. By default, the suite's policy.toml, if it has one.
    default: ""
  base:
    description: The commit that holds the earlier version. By default, the base of the pull request or of the push.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
  compare-options:
    description: More options for `dvasim compare`, such as --fail-if-laxer or --scenario FILE.
    default: ""
  artifact:
    description: The name under which the results are kept. Each job of a workflow needs its own.
    default: dvasim-results

outputs:
  results:
    description: The folder that holds junit.xml and comparison.md.
    value: ${{ runner.temp }}/dvasim-results

runs:
  using: composite
  steps:
    # hashFiles() sees only the caller's workspace, and the action's source lies outside it.
    - id: source
      name: Identify this version of dvasim
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        digest=$(find Cargo.toml Cargo.lock core src -type f | LC_ALL=C sort | xargs cat | git hash-object --stdin)
        echo "digest=$digest" >> "$GITHUB_OUTPUT"

    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/dvasim
        key: dvasim-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}

    - name: Build dvasim
      if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
        rustup toolchain install "$rust" --profile minimal --no-self-update
        cargo "+$rust" install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/dvasim"

    # actions/cache saves only after a job that passed, so a failing suite would build dvasim on every run.
    - name: Save the build before any test can fail
      if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/dvasim
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - name: Run the suite and compare the policy
      shell: bash
      env:
        SUITE: ${{ inputs.suite }}
        POLICY: ${{ inputs.policy }}
        BASE: ${{ inputs.base }}
        COMPARE_OPTIONS: ${{ inputs.compare-options }}
        RESULTS: ${{ runner.temp }}/dvasim-results
      run: |
        echo "$RUNNER_TEMP/dvasim/bin" >> "$GITHUB_PATH"
        PATH="$RUNNER_TEMP/dvasim/bin:$PATH" bash "$GITHUB_ACTION_PATH/action/check.sh"

    - name: Keep the results
      if: ${{ !cancelled() }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ runner.temp }}/dvasim-results
