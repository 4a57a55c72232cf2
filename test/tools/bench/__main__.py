"""Loads each workload with each contender in turn, checks the results, and compares the speeds."""

import argparse
import os
import sys
from contextlib import ExitStack
from pathlib import Path

from bench.contenders import CHECKSUM, SETTINGS, Contender, copy
from bench.dataset import Dataset
from bench.first_load import first_load
from bench.growth import growth
from bench.kinds_of_tables import KINDS_OF_TABLES, Stage
from bench.look_back import look_back
from bench.lookups import http, lookup
from bench.meter import Meter
from bench.otlp import otlp
from bench.repair import repair
from bench.report import BASELINE, Results, chart, comparison
from bench.sql_steps import sql_steps
from bench.step_growth import step_growth
from bench.steps import steps
from bench.studies import latency, memory, scaling, target
from bench.transactions import transactions
from bench.ways_in import ways_in
from bench.workloads import ORDERS, WORKLOADS
from harness.database import Database
from harness.install.build import Build
from harness.install.installation import private_installation
from harness.servers.broker import running_broker
from harness.servers.kafka import Kafka
from harness.servers.postgres import running_postgres
from harness.system import scratch_folder

STUDIES = {
    f.__name__: f
    for f in [
        steps,
        sql_steps,
        lookup,
        http,
        latency,
        scaling,
        growth,
        step_growth,
        memory,
        first_load,
        otlp,
        look_back,
        ways_in,
    ]
}

# These start servers of their own.
STAGED = {**KINDS_OF_TABLES, "transactions": transactions, "repair": repair}


def parse_options() -> argparse.Namespace:
    parts = [*WORKLOADS, *STAGED, *STUDIES]
    parser = argparse.ArgumentParser(prog="test/run bench", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--contenders", nargs="+", help="beside COPY; all by default")
    parser.add_argument("--messages", type=int, default=2_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--chart", type=Path, help="write the orders' results to this SVG file")
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="FOLDER",
        help="keep COPY's files there, and the topics in TEST_KAFKA_BROKERS, for the next run",
    )
    options = parser.parse_args()
    if options.messages < 1000 or options.rounds < 1:
        parser.error("give at least 1000 messages and one round")
    if options.keep and not os.environ.get("TEST_KAFKA_BROKERS"):
        parser.error("--keep needs a broker that stays: see test/run broker")
    return options


def compete(db: Database, dataset: Dataset, field: dict[str, Contender], rounds: int) -> Results:
    results: dict[str, list[Meter]] = {name: [] for name in field}
    expected = None
    for number in range(1, rounds + 1):
        for name, contender in field.items():
            with target(db, dataset.rows.columns, dataset.rows.indexed):
                results[name].append(contender(db, dataset))
                checksum = db.rows(CHECKSUM)
            print(f"round {number}, {name}: {results[name][-1].seconds:.2f} s", file=sys.stderr)
            expected = expected or checksum
            if checksum != expected:
                sys.exit(f"{name} stored the wrong rows: checksum {checksum}, not {expected}")
    return results


def run(name: str, options: argparse.Namespace, db: Database, kafka: Kafka, folder: Path) -> str:
    if name in STUDIES:
        return STUDIES[name](db, Dataset(ORDERS, options.messages, kafka, folder))

    workload = WORKLOADS[name]
    dataset = Dataset(workload.rows, round(options.messages * workload.share), kafka, folder)
    wanted = options.contenders or workload.contenders
    chosen = {key: value for key, value in workload.contenders.items() if key in wanted}
    if not chosen:
        return f"{name}: none of those contenders"
    if workload.needs_first:
        chosen = dict([next(iter(workload.contenders.items()))]) | chosen
    results = compete(db, dataset, {BASELINE: copy, **chosen}, options.rounds)
    if options.chart and name == "orders":
        options.chart.write_text(chart(results))
    return comparison(name, dataset.count, results)


def main() -> None:
    options = parse_options()
    with ExitStack() as stack:
        installation = stack.enter_context(private_installation(Build()))
        postgres = stack.enter_context(running_postgres(installation, **SETTINGS))
        folder = options.keep or stack.enter_context(scratch_folder("bench"))
        address = os.environ.get("TEST_KAFKA_BROKERS")
        kafka = Kafka(address) if address else stack.enter_context(running_broker())
        if not options.keep:
            stack.callback(kafka.delete_own_topics)
        db = stack.enter_context(postgres.create_database())
        db.create_server(kafka.address)

        print(f"PostgreSQL {db.value('SHOW server_version')}, {os.cpu_count()} cores")
        for name in options.only:
            if name in STAGED:
                events = Dataset(ORDERS, options.messages // 2, kafka, folder)
                print(STAGED[name](Stage(installation, events, options.rounds)), flush=True)
            else:
                print(run(name, options, db, kafka, folder), flush=True)


if __name__ == "__main__":
    main()
