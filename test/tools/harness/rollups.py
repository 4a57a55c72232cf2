"""Roll-ups beside the raw rows in t, under kills, late events and replays."""

from random import Random
from typing import Any

from harness.database import Database
from harness.pipeline import create_pipeline
from harness.servers.kafka import Kafka
from harness.wait import wait_until

COLUMNS = """id int, at timestamptz, customer int, visitor text, total numeric(8, 2), paid boolean,
    took interval, PRIMARY KEY (id, at), CONSTRAINT for_now CHECK (id % 41 <> 0)"""

QUERIES = {
    "per_minute": """
        SELECT date_trunc('minute', at) AS minute, count(*) AS n, sum(total) AS total,
               min(visitor) AS first, max(at) AS last, bool_and(paid) AS all_paid
        FROM messages GROUP BY 1""",
    "per_customer": """
        SELECT customer, paid, count(DISTINCT visitor) AS visitors, avg(total) AS mean,
               count(DISTINCT total) FILTER (WHERE total > 5) AS prices, avg(took) AS took,
               sum(total) FILTER (WHERE id % 2 = 0) / count(*) AS share, bool_or(id > 900) AS new
        FROM messages GROUP BY customer, paid""",
    "overall": """
        SELECT count(visitor) AS n, count(DISTINCT customer) AS customers, avg(id) AS mean,
               sum(100 / (id % 53)) AS odd
        FROM messages""",
}


def event(random: Random, number: int) -> dict[str, Any]:
    minute = random.randrange(60) if random.random() < 0.1 else number // 100
    return {
        "id": number,
        "at": f"2024-03-01T10:{minute:02}:{random.randrange(60):02}Z",
        "customer": random.choice([None, *range(20)]),
        "visitor": random.choice([None, *"abcdefghijklmnop"]),
        "total": "a lot" if number % 97 == 1 else random.randrange(10_000) / 1000,
        "paid": random.choice([True, False, None]),
        "took": f"{random.randrange(5000)} seconds",
    }


def assert_equal_to_query(db: Database, table: str, query: str) -> None:
    def rows(source: str) -> list[tuple]:
        return sorted(db.rows(source), key=repr)

    # Citus would otherwise compute the aggregates in its own way.
    raw = "WITH messages AS MATERIALIZED (SELECT * FROM t OFFSET 0)"
    assert rows(f"TABLE {table}") == rows(f"{raw} {query}"), table


def check_rollups(db: Database, kafka: Kafka, seed: int) -> None:
    """The table t has COLUMNS."""
    random = Random(seed)
    topic = kafka.create_topic(partitions=8)
    steps = [{"rollup": {"table": table, "query": query}} for table, query in QUERIES.items()]
    pipeline = create_pipeline(db, topic, processors=steps, workers=4, options={"batch_size": 100})
    events = [event(random, number) for number in range(4000)]

    for start in range(0, len(events), 250):
        part = events[start : start + 250]
        topic.produce(part + random.sample(part, 3), partition=random.randrange(8))
        if start % 1000 == 250:
            victim = random.choice(sorted(wait_until(pipeline.worker_pids)))
            db.execute("SELECT pg_terminate_backend(%s::int)", [victim])
    # On Citus, each of some 260 bad messages takes round trips to the nodes.
    pipeline.wait(120)
    stored = db.value("SELECT count(*) FROM t")
    for table, query in QUERIES.items():
        assert_equal_to_query(db, table, query)

    db.execute("ALTER TABLE t DROP CONSTRAINT for_now")
    db.execute("SELECT count(*) FROM kafka_sink.replay('p')")
    good = [number for number in range(4000) if number % 97 != 1 and number % 53 != 0]
    assert stored < len(good)
    assert db.column("SELECT id FROM t ORDER BY id") == good
    for table, query in QUERIES.items():
        assert_equal_to_query(db, table, query)
