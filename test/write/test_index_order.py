"""Index entries that go in out of their rows' order, and keys that are found by a walk."""

import os
import signal
from itertools import groupby
from random import Random
from uuid import UUID

import pytest

from harness.pipeline import create_pipeline, running_workers
from harness.wait import wait_until

COLUMNS = """gone int, id int, u uuid, word text, n int, x numeric, tag name, version int,
    twice int GENERATED ALWAYS AS (n * 2) STORED"""
INDEXES = [
    "UNIQUE INDEX ON t (u, id)",
    "INDEX ON t (word DESC NULLS FIRST) INCLUDE (x)",
    "INDEX ON t (n, word)",
    "INDEX ON t (x)",
    "INDEX ON t (tag)",
    "INDEX ON t (upper(word))",
    "INDEX ON t (n) WHERE x > 5",
    "INDEX ON t USING hash (word)",
]


def create(db, is_partitioned=False, generates=True):
    db.execute("CREATE EXTENSION amcheck")
    by = "PARTITION BY RANGE (id)" * is_partitioned
    db.execute(f"CREATE TABLE t ({COLUMNS}, PRIMARY KEY (id)) {by}; ALTER TABLE t DROP gone")
    db.execute("CREATE INDEX ON t (twice)" if generates else "ALTER TABLE t DROP twice")
    if is_partitioned:
        db.execute("CREATE TABLE low PARTITION OF t FOR VALUES FROM (MINVALUE) TO (300)")
        db.execute(
            "CREATE TABLE high (extra int, LIKE t INCLUDING GENERATED); ALTER TABLE high DROP extra"
        )
        db.execute("ALTER TABLE t ATTACH PARTITION high DEFAULT")
    else:
        db.execute("CREATE UNIQUE INDEX ON t (u)")
    for index in INDEXES:
        db.execute(f"CREATE {index}")


def check_indexes(db):
    checked = db.value("""
        SELECT count(bt_index_check(c.oid, heapallindexed => true)::text)
        FROM pg_class c JOIN pg_am a ON a.oid = relam
        WHERE relnamespace = 'public'::regnamespace AND amname = 'btree' AND relkind = 'i'""")
    assert checked >= 8


def random_row(random, key, spread=2**128):
    too_long = random.randbytes(2000).hex() if random.random() < 0.003 else None
    return {
        "id": key,
        "u": str(UUID(int=random.randrange(spread))),
        "word": too_long or random.choice([None, "", "same start " + "é" * random.randrange(9)]),
        "n": random.choice([None, random.randrange(-500, 500)]),
        "x": random.randrange(10),
        "tag": random.choice("abc"),
        "version": random.randrange(3),
    }


def random_keys(random):
    for _ in range(5):
        start, step = random.randrange(-50, 500), random.choice([1, 1, 2, 40, -1])
        yield from range(start, start + step * random.randrange(200), step)


@pytest.mark.parametrize("is_partitioned", [False, True])
@pytest.mark.parametrize(
    ("mode", "options"),
    [("insert", {}), ("upsert", {}), ("update", {}), ("upsert", {"version_column": "version"})],
)
def test_it_equals_a_statement_for_each_row(db, no_broker, is_partitioned, mode, options):
    create(db, is_partitioned, generates=mode == "insert")
    db.execute("INSERT INTO t (id, version) SELECT generate_series(0, 600, 3), 1")
    random = Random(f"{is_partitioned}{mode}{options}")
    rows = [random_row(random, key, 20_000) for _ in range(3) for key in random_keys(random)]
    rows += rows[-100:]

    def outcome(direct, batch_size):
        with db.connection.transaction(force_rollback=True):
            db.execute(f"SET LOCAL kafka_sink.direct_insert = {direct}")
            more = options | {"batch_size": batch_size}
            pipeline = create_pipeline(db, "x", enabled=False, mode=mode, options=more)
            counts = pipeline.ingest(rows)
            check_indexes(db)
            letters = [letter["raw_value"] for letter in pipeline.dead_letters()]
            return counts, letters, db.rows("TABLE t ORDER BY id")

    assert outcome("on", 20_000) == outcome("off", 1)


def test_one_index_is_filled_after_another(db, no_broker):
    db.execute("CREATE EXTENSION pg_walinspect; CREATE TABLE t (id int PRIMARY KEY, n int UNIQUE)")
    pipeline = create_pipeline(db, "x", enabled=False)
    db.execute("SET kafka_sink.direct_insert = on")
    start = db.value("SELECT pg_current_wal_flush_lsn()")

    pipeline.ingest({"id": n, "n": n * 7 % 200} for n in range(200))

    db.execute("CHECKPOINT")
    entries = db.rows(
        r"""SELECT substring(block_ref FROM 'rel (\S+)'),
                substring(description FROM 'off:? (\d+)')::int
            FROM pg_get_wal_records_info(%s, pg_current_wal_flush_lsn())
            WHERE record_type = 'INSERT_LEAF' AND block_ref ~ ANY (
                SELECT '/' || relfilenode || ' ' FROM pg_class
                WHERE relname IN ('t_pkey', 't_n_key'))""",
        [start],
    )
    runs = [[offset for _, offset in run] for _, run in groupby(entries, lambda entry: entry[0])]
    assert runs == [list(range(1, 201))] * 2


def test_keys_that_count_upwards_take_one_search_and_equal_rows_no_write(db, no_broker):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, note text)")
    db.execute("INSERT INTO t SELECT generate_series(0, 999), 'old'")
    db.execute("SET kafka_sink.direct_insert = on")
    pipeline = create_pipeline(db, "x", enabled=False, mode="upsert")
    query = "SELECT idx_scan, n_tup_upd FROM pg_stat_xact_user_tables WHERE relname = 't'"
    with db.connection.transaction():
        ((scans, _),) = db.rows(query)

        counts = pipeline.ingest({"id": n, "note": "old" if n % 10 else "new"} for n in range(1000))

        assert (counts, db.rows(query)) == ((1000, 0, 0), [(scans + 1, 100)])


@pytest.mark.kills_a_backend
def test_the_indexes_are_sound_after_kills_in_mid_batch(db, topic, postgres):
    create(db)
    random = Random(0)
    topic.produce(random_row(random, key) | {"word": str(key % 977)} for key in range(60_000))
    pipeline = create_pipeline(db, topic)
    size = "SELECT pg_relation_size('t_u_idx')"

    for _ in range(2):
        before = db.value(size)
        wait_until(lambda before=before: db.value(size) > before + 65536)
        position = postgres.log_position()
        os.kill(running_workers(db)[0], signal.SIGKILL)
        wait_until(lambda since=position: "ready to accept" in postgres.log(since=since))
        db.reconnect()
    pipeline.wait()

    check_indexes(db)
    assert db.value("SELECT count(*) FROM t") == 60_000
