#!/usr/bin/env bash
# Builds the Python package and checks it: style, types, stubs, tests, the notebook and the Dask example.
# It builds with the dev profile, to share the work of `cargo test`. PROFILE=release checks a wheel to ship.
set -euo pipefail
cd "$(dirname "$0")/.."

work=${CARGO_TARGET_DIR:-$PWD/target}/python-checks
[[ -x $work/venv/bin/pip ]] || python3 -m venv "$work/venv"
export PATH=$work/venv/bin:$PATH
pip install --quiet --disable-pip-version-check --requirement python/requirements.txt

ruff check --no-cache
ruff format --no-cache --check
mypy --cache-dir "$work/mypy"

rm -rf "$work/wheels"
maturin build --profile "${PROFILE:-dev}" --out "$work/wheels"
pip install --quiet --disable-pip-version-check --force-reinstall --no-deps "$work"/wheels/*.whl
(cd "$work" && python -m mypy.stubtest dvasim._native)
PYTHONDONTWRITEBYTECODE=1 pytest -q -p no:cacheprovider "$@"

# The wheel alone, with no Rust and no other package, runs the main job from Python and as the command.
python3 -m venv --clear --without-pip "$work/bare"
pip --python "$work/bare/bin/python" install --quiet --disable-pip-version-check --no-index "$work"/wheels/*.whl
bare() { env -i PATH="$work/bare/bin" "$@"; }
bare python -c 'import dvasim; assert dvasim.calibrate("fixtures/scores.csv", score="judge_a").ok'
bare dvasim calibrate fixtures/scores.csv --score judge_a --out "$work/report" --force > /dev/null
