"""Starts a two-node Ray cluster, and runs experiments on it. Run it with loopback alone.

python -m tests.runner.cluster.cluster_scene FOLDER SANDBOX
"""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import git
from ray.cluster_utils import Cluster

import threeclocks
from tests.models.canned import Response, canned, says, uses
from tests.runner.trials import FINISH, Lab, at

KEY = "made-up-key-0123456789"
TRIALS = "SELECT repeat, arm, outcome, node, hardware_usd FROM trials WHERE run_id = '{}'"


def work(request):
    if len(request.body["messages"]) == 2:
        return Response([0.2, *uses("bash", FINISH).parts])
    return says("openai-chat")


def from_a_repository(task):
    """So that its commit has to travel."""
    source = (task / "workspace").rename(task.parents[1] / "source")
    with git.Repo.init(source) as repository:
        repository.index.add(["note.txt"])
        repository.index.commit("Start")
    toml = task / "task.toml"
    toml.write_text(f'[workspace]\ngit = "../../source"\ncommit = "HEAD"\n{toml.read_text()}')


def scenes(lab, cluster, second, sandbox):
    def run(server, price=None, until_decided=False, **keys):
        arms = {name: at(server, api_key_env="NODE_KEY") for name in "ab"}
        arms["b"]["price"] = price or arms["b"]["price"]
        experiment = lab.keys(arms, concurrency=4, sandbox=sandbox, **keys)
        report = threeclocks.run_experiment(
            experiment, db=lab.db, ray=cluster.address, until_decided=until_decided
        )
        return {
            "status": report.status,
            "trials": lab.rows(TRIALS.format(report.run)),
            "calls": len(server.requests),
            "keys": list({each.headers["authorization"] for each in server.requests}),
            "most_at_once": lab.rows(
                f"WITH t AS (FROM spans WHERE name = 'trial' AND run_id = '{report.run}') "
                "SELECT max(n) FROM (SELECT count(*) n FROM t a, t b "
                "WHERE a.start_ns BETWEEN b.start_ns AND b.end_ns GROUP BY a.span_id)"
            )[0][0],
        }

    def lose_a_node(request):
        if len(server.requests) == 6:
            cluster.remove_node(second, allow_graceful=False)
        return work(request)

    with canned(uses("glob", {"pattern": "*"})) as server:
        yield "budget", run(server, repeats=4, limits={"budget_usd": 0.003})
    with canned(work) as server:
        yield "hourly", run(server, {"per_hour": 3600}, repeats=4)
    with canned(work) as server:
        yield "looks", run(server, until_decided=True, repeats=3, limits={"budget_usd": 0.0023})
    with canned(lose_a_node) as server:
        yield "lost", run(server, repeats=6)


def main(folder, sandbox):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "NODE_KEY": KEY}
    small = {"num_cpus": 1, "object_store_memory": 80 * 2**20}
    cluster = Cluster(initialize_head=True, head_node_args={"include_dashboard": False, **small})
    try:
        second = cluster.add_node(**small)
        del os.environ["NODE_KEY"]  # the driver needs none
        lab = Lab(folder)
        from_a_repository(lab.task())
        (folder / "seen.json").write_text(json.dumps(dict(scenes(lab, cluster, second, sandbox))))
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
