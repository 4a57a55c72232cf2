"""Upserts into a plain table take no statement, and give what statements would."""

from concurrent.futures import ThreadPoolExecutor
from random import Random

import psycopg
import pytest

from harness.explaining import statements_of
from harness.pipeline import create_pipeline
from harness.wait import wait_until

pytestmark = pytest.mark.usefixtures("no_broker")

COLUMNS = "gone int, id int, part text DEFAULT 'p', a int CHECK (a <> 13), b text DEFAULT 'b'"
BY_HASH = (
    "ALTER TABLE t RENAME TO model;"
    " CREATE TABLE t (LIKE model INCLUDING ALL) PARTITION BY HASH (id);"
) + ";".join(
    f"CREATE TABLE t{i} PARTITION OF t FOR VALUES WITH (MODULUS 3, REMAINDER {i})" for i in range(3)
)
KEYS = {
    "plain": "CREATE UNIQUE INDEX ON t (id)",
    "descending": "CREATE UNIQUE INDEX ON t (id DESC)",
    "composite": "CREATE UNIQUE INDEX ON t (part, id)",
    "more_indexes": "CREATE UNIQUE INDEX ON t (id); CREATE INDEX ON t ((a % 7)) WHERE a > 5;"
    " CREATE INDEX ON t USING brin (a)",
    "second_unique": "CREATE UNIQUE INDEX ON t (id); CREATE UNIQUE INDEX ON t (a)",
    "partitions": f"{BY_HASH}; ALTER TABLE t ADD UNIQUE (id)",
    "partitions_with_own_unique": f"{BY_HASH}; ALTER TABLE t ADD UNIQUE (id);"
    " CREATE UNIQUE INDEX ON t1 (a)",
    # The rows of t2 need statements, so some rows are written out of turn.
    "partition_with_foreign_key": f"{BY_HASH}; ALTER TABLE t ADD UNIQUE (id);"
    " CREATE TABLE parts AS VALUES ('p'), ('q'); ALTER TABLE parts ADD UNIQUE (column1);"
    " ALTER TABLE t2 ADD FOREIGN KEY (part) REFERENCES parts (column1)",
}


def upserting(db, name="plain"):
    db.execute(f"CREATE TABLE t ({COLUMNS}); ALTER TABLE t DROP gone; {KEYS[name]}")
    key = ["part", "id"] if name == "composite" else ["id"]
    return create_pipeline(db, "topic", mode="upsert", key_columns=key, enabled=False)


def random_batch(random):
    """Runs of keys, so that some lie in a gap of the index and others reach one key into it."""
    start, fields = random.randrange(600), random.choice([["a"], ["b"], ["a", "b"]])
    keys = random.sample(range(start, start + 60), random.choice([3, 30, 60]))
    for key in sorted(keys) if random.random() < 0.7 else keys:
        large = random.randbytes(5000).hex()
        values = {"a": random.choice([None, *range(300)]), "b": random.choice(["x", "y", large])}
        yield {"id": key, "part": "pq"[key % 2], **{name: values[name] for name in fields}}


@pytest.mark.parametrize("name", KEYS)
def test_rows_and_dead_letters_are_those_of_statements(db, name):
    pipeline = upserting(db, name)
    db.execute("CREATE EXTENSION amcheck")
    outcomes = {}
    for is_direct in ("on", "off"):
        random = Random(name)
        db.execute(f"SET kafka_sink.direct_insert = {is_direct}")
        for _ in range(25):
            pipeline.ingest(random_batch(random))
        db.execute(
            "SELECT bt_index_check(indexrelid, true) FROM pg_index JOIN pg_class c"
            " ON c.oid = indexrelid WHERE relname LIKE 't%%' AND relkind = 'i' AND relam = 403"
        )
        outcomes[is_direct] = (
            db.rows("SELECT * FROM t ORDER BY id"),
            [(d["raw_value"], d["sqlstate"], d["error"]) for d in pipeline.dead_letters()],
        )
        db.execute("TRUNCATE t; DELETE FROM kafka_sink.dead_letter")

    assert outcomes["on"] == outcomes["off"]


@pytest.mark.parametrize("is_direct", ["on", "off"])
def test_new_and_existing_keys_take_no_statement(db, is_direct):
    pipeline = upserting(db)
    db.execute(f"INSERT INTO t (id) VALUES (1), (3); SET kafka_sink.direct_insert = {is_direct}")
    with statements_of(db) as plans:
        pipeline.ingest([{"id": key, "a": key} for key in range(5)])

    assert any(" on t" in plan for plan in plans) == (is_direct == "off")
    assert db.column("SELECT a FROM t ORDER BY id") == [0, 1, 2, 3, 4]


def test_keys_in_a_gap_of_the_index_are_not_looked_up_one_by_one(db):
    pipeline = upserting(db)
    db.execute("INSERT INTO t (id) VALUES (-1), (1000); SET kafka_sink.direct_insert = on; BEGIN")
    pipeline.ingest([{"id": key} for key in range(1000)])

    assert db.value("SELECT idx_scan FROM pg_stat_xact_user_tables WHERE relname = 't'") < 10


def test_each_partition_is_walked_once_though_the_keys_alternate_between_them(db):
    pipeline = upserting(db, "partitions")
    db.execute("INSERT INTO t (id) SELECT generate_series(0, 999)")
    db.execute("SET kafka_sink.direct_insert = on; BEGIN")
    pipeline.ingest([{"id": key, "a": 1} for key in range(1000)])

    assert db.value("SELECT sum(idx_scan) FROM pg_stat_xact_user_tables WHERE relname ~ '^t'") < 10
    assert db.value("SELECT sum(a) FROM t") == 1000


def test_the_entry_of_an_unchanged_key_is_not_checked_against_the_table(db):
    pipeline = upserting(db, "more_indexes")
    db.execute("INSERT INTO t (id) SELECT generate_series(0, 999)")
    db.execute("SET kafka_sink.direct_insert = on; BEGIN")
    reads = "SELECT pg_stat_get_xact_blocks_fetched('t'::regclass)"
    before = db.value(reads)
    pipeline.ingest([{"id": key, "a": 1} for key in range(1000)])

    # The old version's page and the new one's. A check would read the old one again.
    assert db.value(reads) - before < 2500


@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
@pytest.mark.parametrize("rival", ["(1, 2)", "(2, 1)"])
def test_an_unchanged_key_stays_taken_while_its_row_is_updated(db, rival, ending):
    pipeline = upserting(db, "second_unique")
    db.execute("CREATE INDEX ON t (b); INSERT INTO t (id, a) VALUES (1, 1)")
    db.execute("BEGIN")
    pipeline.ingest([{"id": 1, "a": 1, "b": "new"}])
    with db.session() as other, ThreadPoolExecutor() as pool:
        inserting = pool.submit(other.execute, f"INSERT INTO t (id, a) VALUES {rival}")
        wait_until(lambda: db.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        db.execute(ending)
        with pytest.raises(psycopg.errors.UniqueViolation):
            inserting.result()


def test_what_another_transaction_writes_meanwhile_is_kept(db):
    pipeline = upserting(db)
    db.execute("INSERT INTO t (id) SELECT generate_series(1, 3)")
    with db.session() as other, ThreadPoolExecutor() as pool:
        other.execute("BEGIN; UPDATE t SET b = 'theirs' WHERE id = 1; DELETE FROM t WHERE id = 2")
        ingesting = pool.submit(pipeline.ingest, [{"id": key, "a": key} for key in (1, 2, 3)])
        wait_until(lambda: other.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        other.execute("COMMIT")
        assert ingesting.result() == (3, 0, 0)

    assert db.rows("SELECT a, b FROM t ORDER BY id") == [(1, "theirs"), (2, "b"), (3, "b")]


def test_an_index_whose_columns_stay_grows_no_more_than_with_a_statement(db, no_broker):
    sizes = []
    for setting in ("off", "on"):
        db.execute(
            f"""SET kafka_sink.direct_insert = {setting};
            CREATE TABLE t_{setting} (id int PRIMARY KEY, same int, n int)
                WITH (autovacuum_enabled = off);
            CREATE INDEX ON t_{setting} (n);
            CREATE INDEX same_{setting} ON t_{setting} (same) WITH (deduplicate_items = off);
            INSERT INTO t_{setting} SELECT id, id FROM generate_series(1, 2000) id"""
        )
        names = {"name": setting, "target": f"t_{setting}"}
        pipeline = create_pipeline(db, "topic", mode="upsert", enabled=False, **names)
        for turn in range(20):
            pipeline.ingest({"id": key, "n": turn} for key in range(1, 2001))
        sizes.append(db.value(f"SELECT pg_relation_size('same_{setting}')"))
    assert sizes[1] <= 1.5 * sizes[0]


@pytest.mark.parametrize("setting", ["on", "off"])
def test_an_upsert_of_new_keys_needs_the_same_grants_either_way(db, no_broker, setting):
    owner = db.create_role()
    db.execute(
        f"""SET kafka_sink.direct_insert = {setting};
        CREATE TABLE t (id int PRIMARY KEY, a int, b int);
        GRANT SELECT, INSERT, UPDATE (a) ON t TO {owner};
        GRANT USAGE ON FOREIGN SERVER kafka TO {owner}"""
    )
    pipeline = create_pipeline(db, "topic", mode="upsert", owner=owner, enabled=False)
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        pipeline.ingest([{"id": key, "b": 1} for key in range(3)])


@pytest.mark.parametrize("setting", ["on", "off"])
@pytest.mark.parametrize("size", [1, 4])
def test_a_key_is_compared_in_the_collation_of_its_index(db, no_broker, icu, setting, size):
    db.execute(
        f"""SET kafka_sink.direct_insert = {setting};
        CREATE COLLATION anycase
            (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE TABLE t (id text, n int); CREATE UNIQUE INDEX ON t (id COLLATE anycase)"""
    )
    pipeline = create_pipeline(db, "topic", mode="upsert", key_columns=["id"], enabled=False)
    values, keys = [{"n": 1}, {"n": 1}, {"n": 2}, None], ["a", "b", "A", "B"]
    for start in range(0, 4, size):
        pipeline.ingest(values[start : start + size], keys[start : start + size])

    assert (db.rows("TABLE t"), pipeline.dead_letters()) == ([("a", 2)], [])
