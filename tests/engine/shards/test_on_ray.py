"""Shards as Ray's actors, on several nodes in a namespace that has only loopback."""

import subprocess
import sys
from pathlib import Path

from hypothesis import settings

from ray_cluster import isolated_cluster, require_namespace

ROOT = Path(__file__).parents[3]


def test_no_search_fails_while_actors_and_a_node_are_killed(monkeypatch):
    """The benchmark compares every reply with brute force, and fails if one is wrong or refused."""
    require_namespace()
    # By default Ray waits for five checks, three seconds apart, before it gives a node up.
    monkeypatch.setenv("RAY_health_check_initial_delay_ms", "0")
    monkeypatch.setenv("RAY_health_check_period_ms", "300")
    briefly = ["-m", "benchmarks.shards", "failures", "--seconds", "0", "--replicas", "2"]
    done = subprocess.run([sys.executable, *briefly], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-5000:]
    assert "killed 2 actors and 1 nodes" in done.stdout
    assert "0 sets lost" in done.stdout and "0 wrong; refused with 503: none" in done.stdout


def test_shards_retire_and_return_and_a_history_on_them_agrees_with_brute_force():
    examples = max(1, settings().max_examples // 40)
    with isolated_cluster(cpus=2) as cluster:
        driver = cluster.inside(
            sys.executable, "-m", "ray_history", cluster.address, "tokens", examples
        )
        done = subprocess.run(driver, env=cluster.environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-5000:]
