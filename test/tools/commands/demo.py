"""Runs a pipeline in a scratch PostgreSQL, and shows the SQL and what comes of it."""

import argparse
import json
import os
import subprocess
import textwrap

from confluent_kafka import Producer

from harness.install.build import Build
from harness.install.installation import private_installation
from harness.servers.kafka import Kafka, Topic
from harness.servers.postgres import Postgres, running_postgres


def order(number: int, name: str, city: str, total: float | str) -> str:
    return json.dumps(
        {
            "id": number,
            "placed_at": f"2025-03-01T09:{number:02}:00Z",
            "customer": {"name": name, "city": city},
            "total": total,
            "debug": {"trace": f"t-{number}"},
        }
    )


SAMPLES = [
    order(1, "Ada", "London", 19.99),
    order(2, "Grace", "New York", 250),
    order(3, "Edsger", "Nuenen", "a lot"),
    order(4, "Barbara", "Boston", 7.5),
]

CONNECT = [
    "CREATE EXTENSION pg_kafka_sink;",
    """CREATE SERVER kafka FOREIGN DATA WRAPPER kafka_sink_broker
           OPTIONS (bootstrap_servers :'brokers');""",
]

LOAD_SAMPLES = [
    """CREATE TABLE orders (id int PRIMARY KEY, placed_at timestamptz,
           customer_name text, customer_city text, total numeric(10, 2));""",
    """INSERT INTO kafka_sink.pipeline (name, server, topics, target, processors)
       VALUES ('demo', 'kafka', ARRAY[:'topic'], 'orders',
           '[{"block_list": {"fields": ["debug"]}}, {"flatten": {}}]');""",
    "SELECT kafka_sink.wait_for('demo');",
    "SELECT * FROM orders ORDER BY id;",
]

# No table is given for these: the pipeline makes one, and widens it for the second message.
CLICKS = [
    json.dumps({"at": "2025-03-01T09:00:00Z", "page": "/", "ms": 12}),
    json.dumps({"at": "2025-03-01T09:00:05Z", "page": "/cart", "ms": 8.5, "is_mobile": True}),
]

LOAD_CLICKS = [
    """INSERT INTO kafka_sink.pipeline (name, server, topics, target, options)
       VALUES ('clicks', 'kafka', ARRAY[:'topic'], 'clicks', '{"follow_schema": true}');""",
    "SELECT kafka_sink.wait_for('clicks');",
    "SELECT statement FROM kafka_sink.schema_change ORDER BY changed_at;",
    "SELECT * FROM clicks ORDER BY at;",
]

# Nothing is known of the user's messages, so each is stored whole.
LOAD_ANY_TOPIC = [
    "CREATE TABLE messages (partition int, kafka_offset bigint, value jsonb);",
    """INSERT INTO kafka_sink.pipeline (name, server, topics, target, processors)
       VALUES ('demo', 'kafka', ARRAY[:'topic'], 'messages', '[{"select_fields": {"fields":
           {"partition": "partition", "kafka_offset": "kafka_offset", "value": "value"}}}]');""",
    "SELECT kafka_sink.wait_for('demo', '20 s');",
    "SELECT partition, kafka_offset, left(value::text, 100) AS value FROM messages LIMIT 10;",
]

REPORT = [
    """SELECT pipeline, state, lag, consumed, written, skipped, dead_letters
       FROM kafka_sink.status;""",
    """SELECT partition, kafka_offset, stage, sqlstate, error,
           left(encode(raw_value, 'escape'), 140) AS raw_value
       FROM kafka_sink.dead_letter ORDER BY id LIMIT 3 \\gx""",
]


def show(postgres: Postgres, statements: list[str], brokers: str, topic: str) -> int:
    """Goes on after an error: if a topic is too long to wait for, there are still rows to show."""
    psql = [postgres.bindir / "psql", "--no-psqlrc", "--quiet", "--pset=pager=off"]
    psql += ["--set=ON_ERROR_STOP=1", f"--set=brokers={brokers}", f"--set=topic={topic}"]
    environment = os.environ | postgres.environment()

    print(f"\n=# \\set brokers {brokers}\n=# \\set topic {topic}")
    status = 0
    for statement in statements:
        print("=# " + textwrap.dedent(" " * 7 + statement).replace("\n", "\n   "), flush=True)
        status |= subprocess.run(psql, input=statement.encode(), env=environment).returncode
    return status


def show_samples(postgres: Postgres) -> int:
    # The embedded broker is librdkafka's mock cluster, which lives as long as this producer.
    producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = producer.list_topics(timeout=10).brokers.values()
    kafka = Kafka(f"{broker.host}:{broker.port}")
    Topic(kafka, "orders").produce(SAMPLES, producer=producer)
    Topic(kafka, "clicks").produce(CLICKS, producer=producer)

    print("\nThe topic holds these messages. The third has a total that is no number.\n")
    print(*SAMPLES, sep="\n")
    status = show(postgres, CONNECT + LOAD_SAMPLES + REPORT, kafka.address, "orders")

    print("A second topic has no table. The pipeline creates one, and keeps it fit.\n")
    print(*CLICKS, sep="\n")
    return status | show(postgres, LOAD_CLICKS, kafka.address, "clicks")


def main() -> int:
    parser = argparse.ArgumentParser(prog="test/run demo", description=__doc__)
    parser.add_argument("--brokers", help="host:port of your own Kafka; default: an embedded one")
    parser.add_argument("--topic", help="a topic of JSON messages there")
    options = parser.parse_args()
    if bool(options.brokers) != bool(options.topic):
        parser.error("give both the brokers and the topic, or neither")

    with private_installation(Build()) as installation, running_postgres(installation) as postgres:
        if options.brokers:
            return show(postgres, CONNECT + LOAD_ANY_TOPIC + REPORT, options.brokers, options.topic)
        return show_samples(postgres)


if __name__ == "__main__":
    raise SystemExit(main())
