"""Measures what overlapping calls gains, and what a local lookup costs."""

import argparse
import asyncio
import os
import sys
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from statistics import median
from typing import Any

from bench.__main__ import SETTINGS
from bench.dataset import Dataset, prepare
from bench.meter import Meter
from bench.workloads import WORKLOADS
from harness.broker import running_broker
from harness.database import Database
from harness.installation import private_installation
from harness.kafka import Kafka, Topic
from harness.pipeline import create_pipeline, running_workers
from harness.postgres import running_postgres
from harness.system import LOOPBACK, free_port, scratch_folder
from harness.wait import wait_until_equal
from harness.web_service import create_http_server

LATENCY = 0.020
CALLS_PER_SLOT = 250
ORDERS = WORKLOADS["orders"]


@dataclass(frozen=True)
class Load:
    name: str
    topic: Topic
    count: int
    columns: str
    processors: list[dict[str, Any]]
    # True of every row that is stored.
    check: str = "true"


def measure(db: Database, load: Load) -> Meter:
    """From the pipeline's creation to its last commit."""
    db.execute(f"CREATE TABLE t ({load.columns})")
    db.execute("CHECKPOINT")
    with Meter() as meter:
        pipeline = create_pipeline(db, load.topic, processors=load.processors)
        meter.watch(pipeline.worker_pid())
        pipeline.wait(timeout=3600)
    pipeline.delete()
    wait_until_equal(lambda: running_workers(db), [])
    if db.value(f"SELECT count(*) FROM t WHERE {load.check}") != load.count:
        sys.exit(f"{load.name} stored the wrong rows")
    db.execute("DROP TABLE t")
    return meter


def compare(db: Database, title: str, loads: list[Load], rounds: int) -> None:
    """Ratios to the first load are taken within a round."""
    results = [[measure(db, load) for load in loads] for _ in range(rounds)]
    print(f"\n{title}; median (range) of {rounds} rounds")
    for index, load in enumerate(loads):
        rates = [load.count / meters[index].seconds for meters in results]
        baselines = [loads[0].count / meters[0].seconds for meters in results]
        ratios = [rate / baseline for rate, baseline in zip(rates, baselines, strict=True)]
        cpu = median(meters[index].cpu_seconds for meters in results) / load.count * 1e6
        print(
            f"{load.name:32}{median(rates):10,.0f} messages/s{cpu:9.2f} CPU µs each"
            f"   ratio {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
            flush=True,
        )


async def _answer_slowly(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            path = (await reader.readuntil(b"\r\n\r\n")).split()[1]
            await asyncio.sleep(LATENCY)
            body = b'{"name": "%s"}' % path
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
    writer.close()


def start_slow_service() -> str:
    """Returns its URL. It ends with this process."""
    port, loop = free_port(), asyncio.new_event_loop()
    loop.run_until_complete(asyncio.start_server(_answer_slowly, LOOPBACK, port))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"http://{LOOPBACK}:{port}"


def http_load(kafka: Kafka, concurrency: int) -> Load:
    """Every request differs, and each load takes about as long as the other."""
    count = CALLS_PER_SLOT * concurrency
    topic = kafka.create_topic()
    topic.produce({"id": number} for number in range(count))
    call = {"server": "api", "path": "/{value.id}", "output": {"name": "$.name"}}
    chain = [{"http": call | {"concurrency": concurrency}}]
    name = f"concurrency {concurrency}"
    return Load(name, topic, count, "id int, name text", chain, "name = '/' || id")


def lookup_load(db: Database, plain: Load, rows: int, field: str, column: str) -> Load:
    """Every message finds a row, at a random place in the table."""
    table = f"lookup_{rows}"
    key = "n" if field == "customer_id" else "'SKU-' || lpad(n::text, 5, '0')"
    db.execute(
        f"CREATE TABLE {table} AS SELECT {key} AS key, 'label ' || {key} AS label"
        f" FROM generate_series(0, {rows - 1}) n"
    )
    db.execute(f"ALTER TABLE {table} ADD PRIMARY KEY (key)")
    db.execute(f"VACUUM ANALYZE {table}")
    lookup = {
        "query": f"SELECT label FROM {table} WHERE key = $1",
        "params": [f"value.{field}"],
        "output": {"label": "label"},
    }
    return Load(
        f"{rows:,} rows by {column}",
        plain.topic,
        plain.count,
        f"{plain.columns}, label text",
        [*plain.processors, {"lookup": lookup}],
        f"label = 'label ' || {field}",
    )


def compare_http(db: Database, kafka: Kafka, rounds: int) -> None:
    create_http_server(db, start_slow_service())
    title = f"http, against a service that takes {LATENCY * 1000:.0f} ms"
    compare(db, title, [http_load(kafka, 1), http_load(kafka, 30)], rounds)


def compare_lookups(db: Database, dataset: Dataset, rounds: int) -> None:
    chain = ORDERS.pipeline["processors"]
    plain = Load("no lookup", dataset.topic, dataset.count, ORDERS.columns, chain)
    loads = [
        plain,
        lookup_load(db, plain, 100_000, "item_sku", "a text key"),
        lookup_load(db, plain, 1_000_000, "customer_id", "an int key"),
    ]
    compare(db, f"lookup, for {dataset.count:,} orders", loads, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(prog="test/run bench-lookups", description=__doc__)
    parser.add_argument("--messages", type=int, default=1_000_000, help="for the local lookup")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["http", "lookup"])
    options = parser.parse_args()
    with ExitStack() as stack:
        installation = stack.enter_context(private_installation())
        postgres = stack.enter_context(running_postgres(installation, **SETTINGS))
        folder = stack.enter_context(scratch_folder("bench"))
        address = os.environ.get("TEST_KAFKA_BROKERS")
        kafka = Kafka(address) if address else stack.enter_context(running_broker())
        stack.callback(kafka.delete_own_topics)
        db = stack.enter_context(postgres.create_database())
        db.create_server(kafka.address)
        print(f"PostgreSQL {db.value('SHOW server_version')}, {os.cpu_count()} cores")

        if options.only != "lookup":
            compare_http(db, kafka, options.rounds)
        if options.only != "http":
            dataset = prepare(ORDERS, options.messages, kafka, folder)
            compare_lookups(db, dataset, options.rounds)


if __name__ == "__main__":
    main()
