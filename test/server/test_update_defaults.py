"""Pipelines that rely on a release's defaults write the same rows after an update under load."""

import os
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from harness.install.build import build_for_tests
from harness.install.releases import RELEASES, released_installation
from harness.pipeline import create_pipeline
from harness.servers.postgres import running_postgres
from harness.system import run
from harness.wait import wait_until

SCHEMA = """
    CREATE TABLE ignoring (id int);
    CREATE TABLE counting (page int PRIMARY KEY, id int, hits int DEFAULT 0);
    CREATE TABLE masking (id int CHECK (id % 10 <> 0), card text);
    CREATE TABLE routed (id int);
    CREATE TABLE looking (id int, one int);
    CREATE TABLE reviving (id int PRIMARY KEY, v int);
    CREATE TABLE decoding (id int)"""
LOOKUP = {"query": "SELECT 1 AS one", "output": {"one": "one"}, "timeout_ms": 5, "retries": 1}
PROTO = {"message": "M", "schema": 'syntax = "proto3"; message M { fixed32 id = 1; }'}
PIPELINES = {
    "ignoring": {},
    "counting": {"mode": "upsert", "options": {"update": {"hits": "target.hits + 1"}}},
    "masking": {"processors": [{"mask": {"fields": ["card"]}}]},
    "routed": {"target": None, "processors": [{"route": {"by": "value.to"}}]},
    "looking": {"processors": [{"lookup": LOOKUP}]},
    "reviving": {"mode": "upsert", "options": {"version_column": "v"}},
    "decoding": {"value_format": "protobuf", "options": {"protobuf": PROTO}},
}
CHUNK = 100


def send(topics, ids):
    plain, revivals, protobuf = topics
    plain.produce({"id": n, "page": n // 5, "card": "4111", "to": "routed"} for n in ids)
    revivals.produce(
        [v for _ in ids for v in ({"v": 2}, None, {"v": 1})],
        [str(n) for n in ids for _ in range(3)],
    )
    protobuf.produce(b"\x0d" + n.to_bytes(4, "little") + b"\x10\x01" for n in ids)


def set_up(db, kafka, topics):
    owner = db.create_role(uses_extension=False)
    db.create_server(kafka.address)
    db.execute(SCHEMA)
    db.execute(f"GRANT USAGE ON FOREIGN SERVER kafka TO {owner}")
    db.execute(f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {owner}")
    topic_of = {"reviving": topics[1], "decoding": topics[2]}
    pipelines = [
        create_pipeline(
            db,
            topic_of.get(name, topics[0]),
            **{"name": name, "target": name, "owner": owner} | columns,
        )
        for name, columns in PIPELINES.items()
    ]
    return owner, pipelines


def assert_rows_are_the_releases(db, count):
    ids = list(range(count))
    for table in (
        "ignoring",
        "routed",
        "decoding",
        "looking WHERE one = 1",
        "reviving WHERE v = 1",
    ):
        assert db.column(f"SELECT id FROM {table} ORDER BY id") == ids, table
    assert db.rows("SELECT count(*), min(hits), max(hits) FROM counting") == [(count // 5, 4, 4)]
    assert db.value("SELECT count(*) FROM masking WHERE card = ''") == count - count // 10
    letters = "SELECT pipeline, count(raw_value) FROM kafka_sink.dead_letter GROUP BY 1"
    assert db.rows(letters) == [("masking", count // 10)]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("version", RELEASES)
def test_the_real_release_is_updated_under_load(kafka, version):
    topics, is_over = [kafka.create_topic() for _ in range(3)], Event()

    def produce():
        count = 0
        while not is_over.wait(0.05):
            send(topics, range(count, count + CHUNK))
            count += CHUNK
        return count

    def await_more_rows():
        before = dict(db.rows("SELECT pipeline, written FROM kafka_sink.status"))
        wait_until(
            lambda: all(p.counts()[0] > before[p.name] + CHUNK for p in pipelines), timeout=60
        )

    with (
        released_installation(version) as installation,
        running_postgres(installation, max_worker_processes=16) as postgres,
    ):
        db = postgres.create_database()
        owner, pipelines = set_up(db, kafka, topics)
        with ThreadPoolExecutor() as pool:
            producer = pool.submit(produce)
            try:
                await_more_rows()
                postgres.stop()
                installation.install(build_for_tests())
                postgres.start()
                db.reconnect()
                db.execute("ALTER EXTENSION pg_kafka_sink UPDATE")
                await_more_rows()
            finally:
                is_over.set()
        for pipeline in pipelines:
            pipeline.wait(60)

        # As its owner, who has kept its access, and keeps it through a dump.
        assert_rows_are_the_releases(db.session(owner), producer.result())
        dump = run(
            [postgres.bindir / "pg_dump", "--schema-only"],
            env=os.environ | postgres.environment(db.name),
        )
        assert f"GRANT USAGE ON SCHEMA kafka_sink TO {owner};" in dump
        assert not db.value("SELECT has_schema_privilege('public', 'kafka_sink', 'USAGE')")
