"""The option "source", between two databases. The tests send the connector's events themselves."""

import io
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from decimal import Decimal
from threading import Event

import fastavro
import psycopg
import pytest
from psycopg.types.json import Jsonb

from harness.database import Database
from harness.injection import injected, wait_until_paused
from harness.pipeline import Pipeline
from harness.servers.kafka import Kafka
from harness.servers.source import link_source
from harness.system import unique_name
from harness.wait import wait_until, wait_until_equal

STATES = "SELECT relation::text, state FROM kafka_sink.table_status"
VERIFIERS = """SELECT pid FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'pg_kafka_sink verifier'"""
NOTES = "CREATE TABLE t (id int PRIMARY KEY, note text)"


def struct(row, extras):
    types = {name: "int32" if isinstance(value, int) else "string" for name, value in row.items()}
    return [
        {"field": name, "type": type_, "optional": name != "id", **extras.get(name, {})}
        for name, type_ in types.items()
    ]


@dataclass
class Replica:
    db: Database
    source: Database
    kafka: Kafka
    prefix: str = field(default_factory=lambda: unique_name("shop"))
    topics: dict = field(default_factory=dict)

    def start(self, **options):
        options = Jsonb({"source": "source"} | options)
        self.db.execute("SELECT kafka_sink.replicate('p', 'kafka', %s, %s)", [self.prefix, options])
        return Pipeline(self.db, "p")

    def send(self, op, table, *rows, has_key=True, has_schema=True, **extras):
        """The extras add to the schemas of fields."""
        if table not in self.topics:
            self.topics[table] = self.kafka.create_topic(f"{self.prefix}.public.{table}")
        sides = [
            {"field": side, "type": "struct", "fields": struct(rows[0], extras)}
            for side in ("before", "after")
        ]
        origin = {"connector": "postgresql", "db": "d", "schema": "public", "table": table}
        values = [
            {
                "schema": {"type": "struct", "fields": sides},
                "payload": {"op": op, "before" if op == "d" else "after": row, "source": origin},
            }
            for row in rows
        ]
        values = values if has_schema else [value["payload"] for value in values]
        self.topics[table].produce(values, [{"id": row["id"]} for row in rows] if has_key else None)

    def load(self, *tables, **options):
        """The connector's snapshot has one row, and a repair brings the others."""
        for table in tables:
            first = self.source.value(f"SELECT to_json(x) FROM {table} x LIMIT 1")
            self.send("r", table, first, has_key="id" in first)
        pipeline = self.start(**options)
        pipeline.wait()
        found = "SELECT relation::text FROM kafka_sink.verified_table"
        wait_until(lambda: set(tables) <= set(self.db.column(found)))
        self.repair()
        return pipeline

    def repair(self, *tables):
        for table in tables or [None]:
            self.db.execute("SELECT kafka_sink.repair('p', %s::regclass)", [table])
        self.wait_until_ok()

    def wait_until_ok(self):
        doubts = "SELECT relation::text, reason FROM kafka_sink.table_status WHERE state <> 'ok'"
        wait_until_equal(lambda: self.db.rows(doubts), [])

    def wait_until_same(self, table):
        query = f"""SELECT count(*), md5(string_agg(row, '' ORDER BY row))
            FROM (SELECT to_jsonb(x)::text AS row FROM {table} x) rows"""

        def is_same():
            exists = self.db.value("SELECT to_regclass(%s)", [table])
            return exists and self.db.rows(query) == self.source.rows(query)

        try:
            wait_until(is_same)
        finally:
            print(self.db.rows("TABLE kafka_sink.table_status"))
        self.wait_until_ok()

    def reason(self, table):
        query = "SELECT reason FROM kafka_sink.table_status WHERE relation = to_regclass(%s)"
        return "".join(reason or "" for reason in self.db.column(query, [table]))


@pytest.fixture
def replica(db, postgres, new_database, kafka):
    source = new_database(extension=False)
    source.reader = link_source(db, postgres, source)
    return Replica(db, source, kafka)


def fill(source, rows):
    source.execute(f"{NOTES}; INSERT INTO t SELECT n, 'a' FROM generate_series(1, {rows}) n")


def test_only_the_rows_that_differ_are_written(db, replica):
    fill(replica.source, 25_000)
    replica.load("t")
    db.execute("""DELETE FROM t WHERE id % 1000 = 0; UPDATE t SET note = NULL WHERE id % 1000 = 1;
        INSERT INTO t VALUES (-1, 'x'), (99999, 'y')""")
    counts = "SELECT missing_rows, extra_rows, changed_rows FROM kafka_sink.compare('p')"
    assert db.rows(counts) == [(25, 2, 25)]
    before = db.value("SELECT pg_current_xact_id()::text")

    replica.repair()

    replica.wait_until_same("t")
    assert db.value(f"SELECT count(*) FROM t WHERE xmin::text::int8 > {before}") == 50
    assert db.value("SELECT verified_at > now() - interval '1 min' FROM kafka_sink.table_status")


def test_keys_that_the_two_sides_sort_differently_and_rows_without_a_key(db, replica, icu):
    replica.source.execute("""
        CREATE TABLE t (id text COLLATE "und-x-icu", n int, PRIMARY KEY (id, n));
        INSERT INTO t SELECT chr(65 + n % 26 + n % 2 * 32) || '''\\', n
        FROM generate_series(1, 21000) n;
        CREATE TABLE log (a text, n numeric);
        INSERT INTO log VALUES ('x', 1.50), ('x', 1.50), ('x', 1.50), (NULL, NULL), ('y', 2)""")
    db.execute("""CREATE TABLE t (id text COLLATE "C", n int, PRIMARY KEY (id, n));
        INSERT INTO t VALUES ('a', 0), ('Z', 0);
        CREATE TABLE log (a text, n numeric);
        INSERT INTO log VALUES ('x', 1.50), ('y', 2), ('y', 2), ('y', 2), ('z', NULL)""")
    replica.start()
    wait_until_equal(lambda: len(db.rows(STATES)), 2)

    replica.repair("t", "log")

    replica.wait_until_same("t")
    replica.wait_until_same("log")
    db.execute("DELETE FROM t WHERE n % 1000 = 0")
    counts = "SELECT missing_rows, extra_rows FROM kafka_sink.compare('p', relation => 't')"
    assert db.rows(counts) == [(21, 0)]


@pytest.mark.parametrize(
    "migration",
    [
        "ALTER TABLE t ADD at timestamptz",
        "ALTER TABLE t DROP note; ALTER TABLE t ADD note text DEFAULT 'new'",
        "ALTER TABLE t ALTER note TYPE int USING id * 2",
        "TRUNCATE t",
        f"DROP TABLE t; {NOTES}; INSERT INTO t VALUES (5, 'again')",
        """CREATE TABLE copy (LIKE t INCLUDING ALL); INSERT INTO copy SELECT id, 'b' FROM t;
            DROP TABLE t; ALTER TABLE copy RENAME TO t""",
    ],
    ids=["add", "drop and add", "retype", "truncate", "drop and create", "swap"],
)
def test_a_migration_without_events_is_followed(replica, migration):
    fill(replica.source, 200)
    replica.load("t")
    replica.source.execute(migration)
    replica.wait_until_same("t")


@pytest.mark.parametrize(
    ("in_source", "in_replica"),
    [
        ("DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (code)", "ALTER code SET NOT NULL"),
        (None, "DROP CONSTRAINT t_pkey"),
    ],
    ids=["another key", "no key"],
)
def test_a_search_begins_again_when_the_key_changes(db, replica, in_source, in_replica):
    table = "CREATE TABLE t (id int PRIMARY KEY, code uuid UNIQUE)"
    db.execute(table)
    replica.source.execute(
        f"{table}; INSERT INTO t SELECT n, md5(n::text)::uuid FROM generate_series(1, 200) n"
    )
    pipeline = replica.load("t")
    pipeline.pause()
    wait_until_equal(lambda: db.column(VERIFIERS), [])
    # As a search of a large table leaves it. The value 150 is no uuid.
    db.execute(r"UPDATE kafka_sink.verified_table SET position = 't150\000'")
    db.execute(f"ALTER TABLE t {in_replica}; DELETE FROM t WHERE id = 7")
    if in_source:
        replica.source.execute(f"ALTER TABLE t {in_source}")

    pipeline.update(enabled=True)
    replica.repair()

    replica.wait_until_same("t")
    # While a search has a position, cascading deletes are not looked for.
    assert db.column("SELECT position FROM kafka_sink.verified_table") == [None]


def test_a_column_is_copied_only_once_an_event_has_brought_it(db, replica):
    source = replica.source
    source.execute(f"""{NOTES}; ALTER TABLE t ADD secret text, ADD unused text;
        INSERT INTO t SELECT n, 'a', 's', 'u' FROM generate_series(1, 3) n""")
    db.execute("CREATE TABLE t (id int PRIMARY KEY, note text, secret text)")
    replica.send("r", "t", {"id": 1, "note": "a"})
    replica.start().wait()
    wait_until(lambda: db.rows("TABLE kafka_sink.verified_table"))
    replica.repair("t")
    assert db.rows("TABLE t ORDER BY id") == [(n, "a", None) for n in (1, 2, 3)]

    source.execute("""ALTER TABLE t ADD new_secret text DEFAULT 's', ADD n int DEFAULT 7;
        ALTER TABLE t RENAME note TO remark; ALTER TABLE t RENAME secret TO code;
        UPDATE t SET remark = 'b' WHERE id = 3; ALTER TABLE t RENAME TO u""")
    wait_until(lambda: db.value("SELECT to_regclass('u')"))
    wait_until(lambda: '"new_secret" is new' in replica.reason("u"))
    kept = [(1, "a", None, None), (2, "a", None, None), (3, "b", None, None)]
    assert db.rows("TABLE u ORDER BY id") == [(*row, None) for row in kept]

    replica.send("u", "u", {"id": 1, "remark": "a", "n": 7})
    wait_until_equal(lambda: db.rows("TABLE u ORDER BY id"), [(*row, 7) for row in kept])
    replica.wait_until_ok()


@pytest.mark.parametrize(
    "schema",
    [{"parameters": {"masked": "true"}, "default": "x"}, {"parameters": {"truncateLength": "1"}}],
    ids=["masked", "truncated"],
)
def test_a_column_is_not_copied_while_the_connector_hides_its_values(db, replica, schema):
    replica.source.execute(f"{NOTES}; INSERT INTO t VALUES (1, 'secret'), (2, 'secret')")
    replica.send("r", "t", {"id": 1, "note": "s"}, note=schema)
    replica.start().wait()
    wait_until(lambda: db.rows("TABLE kafka_sink.verified_table"))
    replica.repair("t")
    assert db.rows("TABLE t ORDER BY id") == [(1, "s"), (2, None)]

    replica.send("u", "t", {"id": 1, "note": "secret"})
    replica.wait_until_same("t")


def test_an_avro_schema_tells_of_a_mask_too(db, replica, kafka):
    def record(name, **types):
        fields = [{"name": field, "type": type_} for field, type_ in types.items()]
        return {"type": "record", "name": name, "fields": fields}

    masked = ["null", {"type": "string", "connect.parameters": {"masked": "true"}}]
    origin = {"connector": "postgresql", "schema": "public", "table": "t"}
    schema = record(
        "Envelope",
        op="string",
        after=record("Value", id="int", note=masked),
        source=record("Source", **dict.fromkeys(origin, "string")),
    )
    event = {"op": "r", "after": {"id": 1, "note": "*"}, "source": origin}
    fastavro.schemaless_writer(encoded := io.BytesIO(), schema, event)
    kafka.create_topic(f"{replica.prefix}.public.t").produce([encoded.getvalue()], [{"id": 1}])
    fill(replica.source, 2)
    replica.start(value_format="avro", avro={"schema": schema}, verify_every="1 second").wait()

    wait_until_equal(lambda: db.rows("TABLE t ORDER BY id"), [(1, "*"), (2, None)])


def test_flattened_events_show_their_columns_too(db, replica, kafka):
    fill(replica.source, 2)
    replica.source.execute("ALTER TABLE t ADD secret text DEFAULT 's'")
    db.execute(f"{NOTES}; ALTER TABLE t ADD secret text")
    topic = kafka.create_topic(f"{replica.prefix}.public.t")
    topic.produce([{"id": 1, "note": "a", "__deleted": "false"}], [{"id": 1}])
    replica.start(verify_every="1 second")

    wait_until_equal(lambda: db.rows("TABLE t ORDER BY id"), [(1, "a", None), (2, "a", None)])


def test_nothing_is_copied_before_an_event_has_shown_the_columns(db, replica):
    fill(replica.source, 3)
    db.execute(NOTES)
    replica.send("d", "t", {"id": 9, "note": "a"})
    replica.start()

    wait_until(lambda: "which columns it sends" in replica.reason("t"))
    assert db.rows("TABLE t") == []


@pytest.mark.parametrize("own_types", [None, "numeric, price numeric(12,4), n bigint"])
def test_decimals_without_a_schema_get_the_source_s_scale(db, replica, own_types):
    replica.source.execute("""
        CREATE TABLE t (id numeric(4,1) PRIMARY KEY, price numeric(9,2), n numeric(9));
        INSERT INTO t VALUES (0.1, 4.99, -2658824)""")
    if own_types:
        db.execute(f"CREATE TABLE t (id {own_types}, PRIMARY KEY (id))")
    replica.send("r", "t", {"id": "AQ==", "price": "AfM=", "n": "1234"}, has_schema=False)
    pipeline = replica.start()
    first = (Decimal("0.1"), Decimal("4.99"), -2658824)
    wait_until(lambda: db.value("SELECT to_regclass('t')"))
    wait_until_equal(lambda: db.rows("TABLE t"), [first])
    replica.wait_until_ok()

    # The source has none of these, so no repair can have written them.
    rows = [
        {"id": "Ag==", "price": "1234", "n": "1e10"},
        {"id": "Aw==", "price": "1.50", "n": "1234"},
    ]
    replica.send("c", "t", *rows, has_schema=False)
    replica.send("d", "t", {"id": "AQ==", "price": None, "n": None}, has_schema=False)
    pipeline.wait()
    assert db.rows("TABLE t ORDER BY id") == [
        (Decimal("0.2"), Decimal("-26588.24"), -2757260),
        (Decimal("0.3"), Decimal("1.5"), -2658824),
    ]


def test_a_default_in_place_of_null_is_repaired_but_a_late_event_casts_no_doubt(db, replica):
    replica.source.execute("""CREATE TABLE t (id int PRIMARY KEY, note text DEFAULT 'none');
        INSERT INTO t SELECT n, CASE n % 9 WHEN 1 THEN 'a' END FROM generate_series(1, 12000) n;
        CREATE TABLE late (LIKE t INCLUDING ALL); INSERT INTO late VALUES (1, 'a')""")
    replica.load("t", "late")

    with injected(db, "before_repair", "pause"):
        replica.source.execute("INSERT INTO late VALUES (2, 'b'); UPDATE late SET note = NULL")
        replica.send("c", "late", {"id": 2, "note": "b"})
        time.sleep(6)
        assert replica.reason("late") == ""
        replica.send("u", "late", {"id": 1, "note": None}, {"id": 2, "note": None})

        replica.source.execute("INSERT INTO t VALUES (99999, NULL)")
        replica.send("c", "t", {"id": 99999, "note": "none"})
        wait_until(lambda: "replace.null.with.default=false" in replica.reason("t"), timeout=90)
        assert replica.reason("late") == ""

    replica.wait_until_same("t")


@pytest.mark.drill
def test_a_default_in_place_of_null_is_repaired_without_a_key(replica):
    replica.source.execute("""CREATE TABLE log (n int, note text DEFAULT 'none');
        INSERT INTO log VALUES (1, 'a')""")
    replica.load("log")

    replica.source.execute("INSERT INTO log VALUES (2, NULL)")
    replica.send("c", "log", {"n": 2, "note": "none"}, has_key=False)

    wait_until_equal(lambda: replica.db.rows("TABLE log ORDER BY n"), [(1, "a"), (2, None)], 90)


def test_a_change_in_the_topic_of_a_partition_that_the_replica_has_casts_no_doubt(db, replica):
    for side in db, replica.source:
        side.execute(f"{NOTES} PARTITION BY RANGE (id); CREATE TABLE leaf PARTITION OF t DEFAULT")
    replica.source.execute("INSERT INTO t VALUES (1, 'a')")
    replica.send("c", "leaf", {"id": 1, "note": "a"})
    pipeline = replica.start()
    fingerprint = "SELECT max(fingerprint) FROM kafka_sink.verified_table WHERE fingerprint <> 0"
    pipeline.wait()
    before = wait_until(lambda: db.value(fingerprint))

    replica.source.execute("INSERT INTO t VALUES (2, 'b')")
    replica.send("c", "leaf", {"id": 2, "note": "b"})
    pipeline.wait()
    replica.source.execute("CREATE TABLE last (id int)")
    known = "SELECT fingerprint FROM kafka_sink.verified_table WHERE relation = to_regclass(%s)"
    wait_until(lambda: any(db.column(known, ["last"])))

    assert db.column(known, ["t"]) == [before]
    assert db.rows("TABLE t ORDER BY id") == [(1, "a"), (2, "b")]


def test_a_row_without_a_key_that_is_repaired_before_its_event_is_not_left_double(replica):
    replica.source.execute("CREATE TABLE log (n int); INSERT INTO log VALUES (1), (2)")
    pipeline = replica.load("log")

    replica.send("c", "log", {"n": 2}, has_key=False)
    pipeline.wait()

    replica.wait_until_same("log")


@pytest.mark.parametrize("has_schema", [True, False])
def test_a_change_in_the_topic_of_a_partition_has_its_root_repaired(db, replica, has_schema):
    replica.source.execute(f"""{NOTES} PARTITION BY RANGE (id);
        CREATE TABLE leaf PARTITION OF t DEFAULT; INSERT INTO t VALUES (1, 'a')""")
    replica.load("t")

    with injected(db, "before_repair", "pause"):
        replica.source.execute("INSERT INTO t VALUES (2, 'b')")
        replica.send("c", "leaf", {"id": 2, "note": "b"}, has_schema=has_schema)
        wait_until(lambda: "publish.via.partition.root=true" in replica.reason("t"))

    wait_until_equal(lambda: db.rows("TABLE t ORDER BY id"), [(1, "a"), (2, "b")])


def test_a_truncate_in_a_topic_of_several_partitions_is_left_to_a_repair(replica, kafka):
    replica.topics["t"] = kafka.create_topic(f"{replica.prefix}.public.t", 2)
    fill(replica.source, 9)
    pipeline = replica.load("t")

    replica.source.execute("DELETE FROM t WHERE id > 1")
    origin = {"connector": "postgresql", "db": "d", "schema": "public", "table": "t"}
    replica.topics["t"].produce([{"op": "t", "source": origin}])

    pipeline.wait()
    replica.wait_until_same("t")


def test_events_that_kafka_has_deleted_are_made_up_for(replica):
    fill(replica.source, 9)
    pipeline = replica.load("t")
    pipeline.pause()

    replica.source.execute("DELETE FROM t WHERE id = 2")
    replica.send("d", "t", {"id": 2, "note": "a"})
    replica.topics["t"].delete_records_before(2)
    pipeline.update(enabled=True)

    replica.wait_until_same("t")


def test_a_rename_is_a_rename_even_after_its_first_event(db, replica):
    fill(replica.source, 200)
    replica.load("t")
    db.execute("CREATE VIEW notes AS SELECT note FROM t; CREATE INDEX mine ON t (note)")

    replica.source.execute(
        "ALTER TABLE t RENAME note TO text; UPDATE t SET text = 'b' WHERE id = 1"
    )
    replica.send("u", "t", {"id": 1, "text": "b"})
    replica.wait_until_same("t")
    replica.source.execute("ALTER TABLE t RENAME TO u; INSERT INTO u VALUES (201, 'c')")
    replica.send("c", "u", {"id": 201, "text": "c"})
    replica.wait_until_same("u")

    assert db.value("SELECT count(note) FROM notes") == 201
    assert db.value("SELECT pg_get_indexdef('mine'::regclass)").endswith("u USING btree (text)")
    assert db.rows(STATES) == [("u", "ok")]


def test_tables_get_the_source_s_types_and_only_what_the_connector_sends(db, replica):
    source = replica.source
    source.execute("""CREATE TABLE empty (a varchar(9), b numeric(5,2)[], id int8 PRIMARY KEY);
        CREATE TABLE t (id int2 PRIMARY KEY, note varchar(3), secret text);
        INSERT INTO t VALUES (1, 'a', 's'), (2, 'b', 's');
        CREATE TABLE left_out AS SELECT 1 AS id""")
    source.execute(f"""REVOKE pg_read_all_data FROM {source.reader};
        GRANT SELECT ON empty, left_out TO {source.reader};
        GRANT SELECT (id, note) ON t TO {source.reader}""")
    replica.send("r", "t", {"id": 1, "note": "a"})
    replica.start(verify_every="1 second")

    types = """SELECT attrelid::regclass::text, string_agg(format_type(atttypid, atttypmod), ', ')
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND attnum > 0
        GROUP BY 1 ORDER BY 1"""
    expected = [("empty", "character varying(9), numeric(5,2)[], bigint")]
    wait_until_equal(lambda: db.rows(types), [*expected, ("t", "smallint, character varying(3)")])
    wait_until_equal(lambda: db.rows("TABLE t ORDER BY id"), [(1, "a"), (2, "b")])

    source.execute("INSERT INTO empty (id) VALUES (1)")
    db.execute("UPDATE kafka_sink.verified_table SET due_at = now()")
    wait_until(lambda: "no event has arrived" in replica.reason("empty"))
    assert db.rows("TABLE empty") == []
    replica.repair("empty")
    assert db.column("SELECT id FROM empty") == [1]


def test_a_table_that_only_has_the_name_of_the_source_s_is_left_alone(db, replica):
    fill(replica.source, 2)
    db.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (7)")
    replica.start()
    wait_until(lambda: db.rows(STATES))

    db.execute("SELECT kafka_sink.repair('p')")

    wait_until(lambda: "no event has arrived" in replica.reason("t"))
    assert db.rows("TABLE t") == [(7,)]


def test_a_column_that_the_reader_may_no_longer_see_stays(db, replica):
    fill(replica.source, 2)
    replica.load("t")
    reader = replica.source.reader
    replica.source.execute(f"""REVOKE pg_read_all_data FROM {reader};
        ALTER TABLE t RENAME id TO n; GRANT SELECT (n) ON t TO {reader}""")

    rows = "SELECT to_jsonb(t) FROM t ORDER BY t LIMIT 1"
    wait_until_equal(lambda: db.value(rows), {"n": 1, "note": "a"})


def test_a_newer_change_is_never_overwritten(db, replica):
    fill(replica.source, 3)
    pipeline = replica.load("t")
    db.execute("UPDATE t SET note = 'wrong' WHERE id < 3; DELETE FROM t WHERE id = 3")
    with injected(db, "before_repair", "pause"):
        db.execute("SELECT kafka_sink.repair('p', 't')")
        wait_until_paused(db)
        assert db.rows(STATES) == [("t", "suspect")]
        replica.source.execute("UPDATE t SET note = 'new' WHERE id = 1; DELETE FROM t WHERE id = 3")
        replica.send("u", "t", {"id": 1, "note": "new"})
        replica.send("d", "t", {"id": 3, "note": "a"})
        pipeline.wait()

    replica.wait_until_ok()
    assert db.rows("TABLE t ORDER BY id") == [(1, "new"), (2, "a")]


def test_changes_on_their_way_are_no_differences_and_a_killed_repair_goes_on(db, replica):
    fill(replica.source, 300)
    pipeline = replica.load("t")
    is_over = Event()

    def write():
        session, chance = replica.source.session(), random.Random(1)
        while not is_over.wait(0.02):
            row = {"id": chance.randint(101, 300), "note": str(chance.random())}
            session.execute("UPDATE t SET note = %s WHERE id = %s", [row["note"], row["id"]])
            is_over.wait(0.05)
            replica.send("u", "t", row)

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            db.execute("UPDATE t SET note = 'wrong' WHERE id = 7")
            keys = "SELECT differing_keys FROM kafka_sink.compare('p')"
            assert db.value(keys) == [{"id": "7"}]
            with injected(db, "before_repair", "pause"):
                db.execute("SELECT kafka_sink.repair('p')")
                wait_until_paused(db)
                db.execute(f"SELECT pg_terminate_backend(pid) FROM ({VERIFIERS}) v")
            replica.wait_until_ok()
        finally:
            is_over.set()
    writer.result()
    pipeline.wait()
    replica.wait_until_same("t")

    pipeline.pause()
    wait_until_equal(lambda: db.column(VERIFIERS), [])


def test_a_row_that_cannot_be_repaired_holds_back_no_other(db, replica):
    replica.source.execute("""CREATE TABLE t (id int PRIMARY KEY, n numeric);
        INSERT INTO t VALUES (1, 1), (2, 2.55), (3, 3)""")
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n numeric(5,1)); INSERT INTO t VALUES (9, 9)")
    replica.start()
    wait_until(lambda: db.rows(STATES))
    db.execute("SELECT kafka_sink.repair('p', 't')")

    wait_until(lambda: "too narrow" in replica.reason("t"))
    assert db.column("SELECT id FROM t ORDER BY id") == [1, 3]
    assert db.value("SELECT suspect_tables FROM kafka_sink.metrics()") == 1

    db.execute("ALTER TABLE t ALTER n TYPE numeric(5,2)")
    wait_until_equal(lambda: db.column("SELECT id FROM t ORDER BY id"), [1, 2, 3])
    replica.wait_until_ok()


def test_a_source_that_is_out_of_reach_or_lacks_a_table_says_so_and_drops_nothing(db, replica):
    fill(replica.source, 2)
    replica.source.execute("CREATE TABLE other (id int)")
    replica.load("t")
    reader = replica.source.reader

    replica.source.execute(f"""ALTER ROLE {reader} NOLOGIN;
        SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{reader}'""")
    wait_until(lambda: (None, "suspect") in db.rows(STATES))
    assert "s3cret" not in json.dumps(db.column("SELECT reason FROM kafka_sink.table_status"))
    replica.source.execute(f"ALTER ROLE {reader} LOGIN; DROP TABLE t")

    wait_until(lambda: "no longer shows" in replica.reason("t"))
    assert db.value("SELECT count(*) FROM t") == 2
    db.execute("DROP TABLE t")
    wait_until_equal(lambda: db.rows(STATES), [("other", "ok")])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("""processors = processors || '{"add_id": {}}'""", "plain copy"),
        ("""processors = jsonb_set(processors, '{0,debezium,deletes}', '"skip"')""", "plain copy"),
        ("target = 'mine'", "plain copy"),
        (
            """options = options || '{"update": {"note": "NULL"}, "update_new_rows": false}'""",
            "plain copy",
        ),
        ("""options = options || '{"source": "kafka"}'""", "not a postgres_fdw server"),
        ("""options = options - 'source' || '{"verify_every": "1 hour"}'""", "needs the option"),
    ],
)
def test_a_source_is_refused_where_a_repair_would_do_harm(db, replica, change, message):
    replica.start()
    with pytest.raises(psycopg.Error, match=message):
        db.execute(f"UPDATE kafka_sink.pipeline SET {change}")
