"""Compacts a Paimon table on Ray. No other writer may commit to it meanwhile.

Usage: python ray_compact.py s3://lake/default.db/episodes
"""

import sys
from typing import Any

import ray

import gopfs


# A task may run more than once, so Ray can start it again when its worker dies.
@ray.remote(max_retries=3, retry_exceptions=[TimeoutError])
def run_task(table: str, plan: dict[str, Any], task: int) -> dict[str, Any]:
    return gopfs.compact_run(table, plan, task)


def compact(table: str) -> dict[str, Any]:
    plan = gopfs.compact_plan(table)
    shared = ray.put(plan)
    results = ray.get([run_task.remote(table, shared, task) for task in range(len(plan["tasks"]))])
    return gopfs.compact_commit(table, results, no_other_writers=True)


if __name__ == "__main__":
    print(compact(sys.argv[1]))
