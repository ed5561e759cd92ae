"""A real two-node Ray cluster, in a network namespace: Ray would look for cloud metadata."""

import json
import os
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import threeclocks
from tests.runner.trials import simulated

pytestmark = pytest.mark.slow

ALONE = ["unshare", "--net"]
if os.geteuid() != 0:
    ALONE.append("--map-root-user")


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    if (
        sys.platform != "linux"
        or subprocess.run([*ALONE, "ip", "-V"], capture_output=True).returncode
    ):
        pytest.skip("needs `unshare --net` and `ip`")
    folder = tmp_path_factory.mktemp("cluster")
    scene = [sys.executable, "-m", "tests.runner.cluster.cluster_scene", folder, "local"]
    done = subprocess.run(
        [*ALONE, *scene], cwd=Path(__file__).parents[3], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return json.loads((folder / "seen.json").read_text())


def nodes_of_blocks(trials):
    counted = [each for each in trials if each[2] == "accepted"]
    return [
        {node for repeat, _, _, node, _ in counted if repeat == n} for n in {t[0] for t in counted}
    ]


def test_a_block_stays_on_one_node_with_that_nodes_key(seen):
    run = seen["hourly"]
    blocks = nodes_of_blocks(run["trials"])
    assert (run["status"], [len(each) for each in blocks]) == ("complete", [1] * 4)
    assert len(set.union(*blocks)) == 2 and run["keys"] == ["Bearer made-up-key-0123456789"]
    assert {(arm, bool(usd)) for _, arm, _, _, usd in run["trials"]} == {("a", False), ("b", True)}


def test_concurrency_and_the_budget_hold_across_the_cluster(seen):
    assert max(run["most_at_once"] for run in seen.values()) == 4
    assert seen["budget"]["status"] == "incomplete"
    assert 10 <= seen["budget"]["calls"] <= 10 + 4  # ten spend it, and four may be in flight


def test_the_nodes_go_on_after_a_look_and_still_keep_the_budget(seen):
    run = seen["looks"]
    accepted = sorted(row[:2] for row in run["trials"] if row[2] == "accepted")
    assert (run["status"], run["calls"]) == ("incomplete", 8)
    assert accepted == [[1, "a"], [1, "b"], [2, "a"], [2, "b"]]


def test_a_lost_nodes_blocks_run_again_whole_and_count_once(seen):
    run = seen["lost"]
    counted = Counter(
        (repeat, arm) for repeat, arm, outcome, *_ in run["trials"] if outcome == "accepted"
    )
    assert (run["status"], len(counted), set(counted.values())) == ("complete", 12, {1})
    assert all(len(each) == 1 for each in nodes_of_blocks(run["trials"]))
    assert run["calls"] > 2 * 12


def test_an_address_where_no_cluster_answers_is_bad_input(lab):
    with socket.socket() as closed, pytest.raises(threeclocks.BadInput, match="no cluster answers"):
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        threeclocks.run_experiment(lab.keys({"a": simulated()}), db=lab.db, ray=address)
