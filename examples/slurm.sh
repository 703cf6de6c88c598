#!/usr/bin/env bash
# Calibrates a scenario as a Slurm job array, then joins the shards in a job that waits for them all.
# usage: slurm.sh SCENARIO SHARDS DECISIONS      Every node needs dvasim on its path, and this folder.
set -euo pipefail
export SCENARIO=$1 SHARDS=$2 DECISIONS=$3
PARTS=$(mktemp -d "$PWD/shards.XXXXXX")
export PARTS

array=$(sbatch --parsable --array="1-$SHARDS" --output="$PARTS/%a.log" <<'JOB'
#!/bin/sh
dvasim calibrate "$SCENARIO" --decisions "$DECISIONS" --threads "${SLURM_CPUS_PER_TASK:-1}" \
    --shard "$SLURM_ARRAY_TASK_ID/$SHARDS" --out "$PARTS/$SLURM_ARRAY_TASK_ID.json"
JOB
)

# `merge` refuses an incomplete set, so it may run whether or not every shard succeeded.
sbatch --wait --dependency="afterany:${array%%;*}" --output=merge.log <<'JOB'
#!/bin/sh
dvasim merge "$PARTS"/*.json --out calibration
JOB
