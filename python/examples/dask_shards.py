"""Runs one simulation as shards on a Dask cluster, and joins them into the result of the whole.

    python dask_shards.py --decisions 1000000000 --shards 64 --scheduler tcp://HOST:8786

With no scheduler it starts two workers on this machine. The workers need dvasim, and no shared disk.
"""

import argparse
import tempfile
from pathlib import Path

from distributed import Client, LocalCluster

import dvasim


def run_shard(part: int, parts: int, decisions: int) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        shard = Path(folder, "shard.json")
        dvasim.run(decisions=decisions, seed=7, shard=f"{part}/{parts}", out=shard)
        return shard.read_bytes()


def run_on(client: Client, parts: int, decisions: int) -> dvasim.Result:
    shards = client.gather(client.map(run_shard, range(1, parts + 1), parts=parts, decisions=decisions))
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{part}.json") for part in range(parts)]
        for path, shard in zip(paths, shards, strict=True):
            path.write_bytes(shard)
        return dvasim.merge(paths)


def main() -> None:
    parser = argparse.ArgumentParser(description="Run one simulation as shards on a Dask cluster.")
    parser.add_argument("--decisions", type=int, default=10_000_000)
    parser.add_argument("--shards", type=int, default=4)
    parser.add_argument("--scheduler", help="the address of a cluster's scheduler")
    arguments = parser.parse_args()
    if arguments.scheduler:
        with Client(arguments.scheduler) as client:
            result = run_on(client, arguments.shards, arguments.decisions)
    else:
        # A shard uses every core of its worker, so a worker takes one at a time.
        cluster = LocalCluster(
            host="127.0.0.1", n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0"
        )
        with cluster, Client(cluster) as client:
            result = run_on(client, arguments.shards, arguments.decisions)
    print(f"{result}\n\nThe digest is {result.digest}, as it would be on one machine.")


if __name__ == "__main__":
    main()
