"""Spark reads the compacted store as it is. SPARK_PYTHON names a Python that has PySpark."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

from benchmarks.slurm_days import Cluster
from tests.collect.store.history import START, capture, compacted, outage
from tests.support import FIXTURES, run_json

pytestmark = pytest.mark.spark

TABLES = ("snapshots", "commands", "nodes", "jobs", "limits", "queue_capacity", "limit_usage", "job_runs")


def test_spark_reproduces_trends_totals(tmp_path):
    root, name = tmp_path / "store", "site a/b"
    cluster = Cluster(START + timedelta(hours=11), nodes=40, jobs=150)
    moving = [replace(cluster.capture(), cluster=name) for _ in range(36)]
    compacted(root, *moving[:14], *moving[20:30], *moving[31:])
    compacted(root, capture(0), capture(5, drained=1), outage(15), capture(20, drained=3), capture(200))
    run_json("--store", root, "--cluster", "tiny", "import", FIXTURES / "job-runs" / "sacct-22.05.txt")

    python = os.environ.get("SPARK_PYTHON") or sys.executable
    done = subprocess.run(
        [python, Path(__file__).with_name("totals.py"), root, *TABLES],
        env=os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": python},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    spark = json.loads(done.stdout.splitlines()[-1])

    assert set(spark["means"]) == {name, "tiny"}
    for each, means in spark["means"].items():
        ours = run_json("--store", root, "--cluster", each, "trend", "--since", "2026-01-01")["totals"][
            "mean"
        ]
        assert means == pytest.approx({figure: ours[figure] for figure in means}, abs=1e-3)
    counts = ", ".join(f"(select count(*) from {table}) as {table}" for table in TABLES)
    assert [spark["rows"]] == run_json("--store", root, "sql", "--history", f"select {counts}")["rows"]
