"""Prints `trend`'s time-weighted means for each cluster of a store. It needs PySpark, and not nodetop.

python totals.py STORE [TABLE_TO_COUNT...]
"""

import json
import sys

from pyspark.sql import SparkSession

FIGURES = ("cpus_total", "cpus_allocated", "effective_free_cpus", "effective_free_accelerators")
MEANS = f"""
with spaced as (
    select snapshot_id, cluster, captured_at,
        (unix_micros(lead(captured_at) over (partition by cluster order by captured_at, snapshot_id))
            - unix_micros(captured_at)) / 1e6 as next_seconds
    from captures
),
nearby as (
    select *, sort_array(collect_list(next_seconds) over (
        partition by cluster order by captured_at, snapshot_id rows between 5 preceding and 5 following
    )) as steps
    from spaced
),
paced as (
    select *, least(coalesce(get(steps, cast((size(steps) - 1) / 2 as int)), 60), 86400) as usual from nearby
),
weighed as (
    select *, if(next_seconds <= greatest(2.5 * usual, 60), next_seconds, usual) as weight from paced
)
select w.cluster, {", ".join(f"sum({name} * weight) / sum(weight) as {name}" for name in FIGURES)}
from weighed as w join cluster_capacity using (snapshot_id)
group by w.cluster
"""


def main(root):
    spark = (
        SparkSession.builder.master("local[2]")
        .config("spark.ui.enabled", "false")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.sql.shuffle.partitions", "2")
        .getOrCreate()
    )
    for table in ("captures", "cluster_capacity"):
        spark.read.parquet(f"{root}/{table}").createOrReplaceTempView(table)
    means = {row["cluster"]: {name: row[name] for name in FIGURES} for row in spark.sql(MEANS).collect()}
    # Hashing the rows makes Spark decode every column.
    rows = {
        table: spark.read.parquet(f"{root}/{table}").selectExpr("count(hash(to_json(struct(*))))").first()[0]
        for table in sys.argv[2:]
    }
    print(json.dumps({"means": means, "rows": rows}))
    spark.stop()


if __name__ == "__main__":
    main(sys.argv[1])
