"""Loads each workload with each contender in turn, checks the results, and compares the speeds."""

import argparse
import os
import sys
from contextlib import ExitStack

from bench.contenders import BASELINE, CONTENDERS
from bench.dataset import Dataset, prepare
from bench.meter import Meter
from bench.report import report
from bench.workloads import WORKLOADS
from harness.broker import running_broker
from harness.database import Database
from harness.installation import private_installation
from harness.kafka import Kafka
from harness.postgres import running_postgres
from harness.system import scratch_folder

# Fully durable, but with no checkpoint or vacuum falling into one contender's turn.
SETTINGS = {"fsync": "on", "shared_buffers": "1GB", "max_wal_size": "16GB", "autovacuum": "off"}

CHECKSUM = "SELECT count(*), sum(hashtextextended(t::text, 0)) FROM t"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="test/run bench", description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--keep-topics",
        action="store_true",
        help="leave them in the broker that TEST_KAFKA_BROKERS names, for the next run",
    )
    options = parser.parse_args()
    if options.messages < 1 or options.rounds < 1:
        parser.error("--messages and --rounds must be positive")
    if options.keep_topics and not os.environ.get("TEST_KAFKA_BROKERS"):
        parser.error("--keep-topics needs a broker that stays: see test/run broker")
    return options


def compete(
    db: Database, dataset: Dataset, names: list[str], rounds: int
) -> dict[str, list[Meter]]:
    results: dict[str, list[Meter]] = {name: [] for name in [BASELINE, *names]}
    expected = None
    for number in range(1, rounds + 1):
        for name, meters in results.items():
            db.execute(f"CREATE TABLE t ({dataset.workload.columns})")
            db.execute("CHECKPOINT")
            meters.append(CONTENDERS[name](db, dataset))
            print(f"round {number}, {name}: {meters[-1].seconds:.2f} s", file=sys.stderr)

            checksum = db.rows(CHECKSUM)
            expected = expected or checksum
            if checksum != expected:
                sys.exit(f"{name} stored the wrong rows: checksum {checksum}, not {expected}")
            db.execute("DROP TABLE t")
    return results


def main() -> None:
    options = parse_options()
    with ExitStack() as stack:
        installation = stack.enter_context(private_installation())
        postgres = stack.enter_context(running_postgres(installation, **SETTINGS))
        folder = stack.enter_context(scratch_folder("bench"))
        address = os.environ.get("TEST_KAFKA_BROKERS")
        kafka = Kafka(address) if address else stack.enter_context(running_broker())
        if not options.keep_topics:
            stack.callback(kafka.delete_own_topics)
        db = stack.enter_context(postgres.create_database())
        db.create_server(kafka.address)

        print(f"PostgreSQL {db.value('SHOW server_version')}, {os.cpu_count()} cores")
        for name in options.workloads:
            print(f"preparing {name}", file=sys.stderr)
            dataset = prepare(WORKLOADS[name], options.messages, kafka, folder)
            print(report(dataset, compete(db, dataset, options.contenders, options.rounds)))


if __name__ == "__main__":
    main()
