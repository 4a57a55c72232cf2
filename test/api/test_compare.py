"""compare(), between two databases."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness.memory import IS_SANITIZED, peak_mb
from harness.pipeline import create_pipeline
from harness.servers.source import link_source
from harness.servers.web_service import map_user
from harness.wait import wait_until_equal

pytestmark = pytest.mark.usefixtures("no_broker")

BY_SOURCE = [{"route": {"by": "value.table"}}]
COMPARE = "SELECT * FROM kafka_sink.compare('p', 'source')"
OTHER_SESSIONS = """SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'pg_kafka_sink'"""


@pytest.fixture
def source(db, postgres, new_database):
    source = new_database(extension=False)
    source.reader = link_source(db, postgres, source)
    return source


def replicate(db, *topics, **columns):
    columns = {"target": None, "processors": BY_SOURCE, "enabled": False} | columns
    return create_pipeline(db, *(topics or [r"^shop\."]), **columns)


def on_both(db, source, statements):
    source.execute(statements)
    db.execute(statements)


def compare(db):
    return {row[0]: row[1:6] for row in db.rows(COMPARE)}


def equal(rows):
    return (rows, rows, True, None, None)


def differs(source_rows, replica_rows, *keys):
    return (source_rows, replica_rows, False, list(keys), "rows differ")


@pytest.mark.parametrize("rows", [20_000, pytest.param(1_000_000, marks=pytest.mark.drill)])
def test_one_altered_cell_is_found(db, source, rows):
    on_both(
        db,
        source,
        f"""CREATE TABLE t (id int PRIMARY KEY, total numeric, note text, at timestamptz);
        INSERT INTO t SELECT n, n / 100.0, repeat(md5(n::text), 8), to_timestamp(n)
        FROM generate_series(1, {rows}) n""",
    )
    replicate(db)
    db.reconnect()
    db.execute("SET temp_file_limit = 0")
    mapped = peak_mb(db.connection.info.backend_pid, "VmPeak")
    assert compare(db) == {"public.t": equal(rows)}
    assert db.notices[-1] == "comparing public.t (1 of 1)"

    db.execute("UPDATE t SET at = at + '1 us' WHERE id = 12345")

    assert compare(db) == {"public.t": differs(rows, rows, {"id": "12345"})}
    growth = peak_mb(db.connection.info.backend_pid, "VmPeak") - mapped
    print(f"the session grew by {growth} MB")
    assert IS_SANITIZED or growth < 32

    # The keys of so many differing rows go to a file.
    db.execute("RESET temp_file_limit; TRUNCATE t")
    assert len(compare(db)["public.t"][3]) == 10


def test_tables_of_every_shape(db, source):
    on_both(
        db,
        source,
        """CREATE SCHEMA "Sales";
        CREATE TABLE "Sales"."Order ""Lines" ("Order" int, "select" text, n int,
                                              PRIMARY KEY ("Order", "select"));
        INSERT INTO "Sales"."Order ""Lines" VALUES (1, 'a', 1), (1, 'B', 2), (2, 'é', 3);
        CREATE TABLE log (a text, b text);
        INSERT INTO log VALUES ('x', 'y'), ('x', 'y'), ('z', NULL), ('z', NULL), ('ab', 'c');
        CREATE TABLE nothing (); INSERT INTO nothing DEFAULT VALUES;
        CREATE TABLE parent (n int); CREATE TABLE heir () INHERITS (parent);
        INSERT INTO heir VALUES (1)""",
    )
    source.execute("""CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE parts_a PARTITION OF parts DEFAULT PARTITION BY HASH (id);
        CREATE TABLE a PARTITION OF parts_a FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        INSERT INTO parts VALUES (1), (2)""")
    db.execute("""CREATE TABLE parts (dropped int, kept text, "ID" int);
        ALTER TABLE parts DROP dropped;
        INSERT INTO parts VALUES ('old', 2), (NULL, 1)""")
    replicate(db)
    lines = '"Sales"."Order ""Lines"'
    expected = {lines: equal(3), "public.log": equal(5), "public.nothing": equal(1)}
    expected |= {"public.parent": equal(0), "public.heir": equal(1), "public.parts": equal(2)}
    assert compare(db) == expected

    db.execute(f"""UPDATE {lines} SET n = NULL WHERE n = 2; DELETE FROM parts WHERE "ID" = 1;
        UPDATE log SET b = '' WHERE a = 'z'; UPDATE log SET a = 'a', b = 'bc' WHERE a = 'ab';
        INSERT INTO nothing DEFAULT VALUES""")
    log = [("a", "bc"), ("ab", "c"), ("z", None), ("z", "")]
    assert compare(db) == expected | {
        lines: differs(3, 3, {"Order": "1", "select": "B"}),
        "public.log": differs(5, 5, *({"a": a, "b": b} for a, b in log)),
        "public.nothing": differs(1, 2, {}),
        "public.parts": differs(2, 1, {"id": "1"}),
    }


# The source's type and value, the replica's type, a value that is equal and one that is not.
TYPES = [
    ("int", "7", "bigint", "7", "4294967303"),
    ("int", "100", "numeric(9,2)", "100.00", "1"),
    ("numeric(14,4)", "1.2300", "numeric", "1.23", "1.2301"),
    ("numeric", "NaN", "numeric", "NaN", "0"),
    ("float8", "1e22", "numeric", "1e22", "1e21"),
    ("float8", "-0", "float8", "0", "5e-324"),
    ("real", "0.1", "float8", "0.1", "0.1000000001"),
    ("money", "12.50", "numeric", "12.5", "12.51"),
    ("mood", "so so", "text", "so so", "So so"),
    ("mood[]", '{"so so",NULL}', "text[]", '{"so so",NULL}', '{"so so","NULL"}'),
    ("amounts", "{1.50,2}", "numeric(9,3)[]", "{1.5,2}", "{{1.5,2}}"),
    ("json", '{"b":1,  "a":[]}', "jsonb", '{"a":[],"b":1}', '{"a":{},"b":1}'),
    ("json", r'"\u0000"', "json", r'"\u0000"', '""'),
    ("jsonb", '{"a": 1}', "text", '{"a":1}', '{"a":1'),
    ("int[]", "{1,2}", "jsonb", "[1,2]", "[2,1]"),
    ("char(4)", "ab", "text", "ab", " ab"),
    ("text", "ab ", "varchar", "ab ", "ab"),
    ("text", "{01:00}", "interval[]", "{1 hour}", "{2 hours}"),
    ("bool", "t", "text", "true", "maybe"),
    ("regclass", "pg_class", "text", "pg_class", "only_in_the_source"),
    ("tsquery", "a & b", "text", "a&b", "a &"),
    ("bit(1)", "1", "bool", "t", "f"),
    ("date", "2024-02-01", "timestamp", "2024-02-01", "2024-02-01 00:00:01"),
    ("timestamptz", "2024-02-01 10:00+02", "text", "2024-02-01T08:00:00Z", "2024-02-01T10:00:00Z"),
    ("tstzrange", "[2024-02-01 10:00Z,)", "tstzrange", "[2024-02-01 10:00Z,)", "empty"),
    ("interval", "1 day", "interval", "1 day", "24 hours"),
    ("bytea", r"\x00ff", "bytea", r"\x00ff", r"\x00"),
    ("point", "(0.1,1e-7)", "point", "(0.1,1e-7)", "(0.1,1.0000000000001e-7)"),
]


def test_values_are_compared_across_types_whatever_the_settings(db, source):
    source.execute("CREATE TYPE mood AS ENUM ('so so'); CREATE DOMAIN amounts AS numeric[]")
    for n, (source_type, value, replica_type, same, _) in enumerate(TYPES):
        source.execute(f"CREATE TABLE t{n} AS SELECT '{value}'::{source_type} AS c")
        db.execute(f"CREATE TABLE t{n} AS SELECT '{same}'::{replica_type} AS c")
    replicate(db)
    for setting in [
        "TimeZone = 'Asia/Kolkata'",
        "DateStyle = 'German'",
        "IntervalStyle = 'sql_standard'",
        "bytea_output = 'escape'",
        "extra_float_digits = -9",
    ]:
        source.execute(f"ALTER ROLE {source.reader} SET {setting}")
    db.execute("SET TimeZone = 'America/Lima'; SET DateStyle = 'SQL'; SET extra_float_digits = -3")

    def types_that_are(verdict):
        result = compare(db)
        return [case for n, case in enumerate(TYPES) if result[f"public.t{n}"][2] is verdict]

    assert types_that_are(True) == TYPES
    for n, case in enumerate(TYPES):
        db.execute(f"UPDATE t{n} SET c = '{case[-1]}'")
    assert types_that_are(False) == TYPES
    assert db.value("SHOW TimeZone") == "America/Lima"


def test_what_a_narrow_column_has_lost_is_a_difference(db, source):
    cases = [
        ("1.2345", "numeric(12,2)"),
        ("0.123456789::float8", "real"),
        ("timestamp '2024-02-01 10:00'", "date"),
        ("timestamp '2024-02-01 10:00:00.5'", "timestamp(0)"),
        ("text '2024-02-01 10:00'", "date"),
        ("repeat('x', 70)", "name"),
    ]
    for n, (value, narrow) in enumerate(cases):
        source.execute(f"CREATE TABLE t{n} AS SELECT {value} AS c")
        db.execute(f"CREATE TABLE t{n} AS SELECT ({value})::{narrow} AS c")
    replicate(db)

    assert [row[2] for row in compare(db).values()] == [False] * len(cases)


def test_a_table_or_a_column_that_the_replica_lacks_is_not_equal(db, source):
    source.execute("""CREATE TABLE gone AS SELECT 1; CREATE TABLE empty ();
        CREATE TABLE t AS SELECT 1 AS id, NULL::int AS "New" """)
    db.execute("CREATE TABLE t AS SELECT 1 AS id")
    replicate(db)

    assert compare(db) == {
        "public.empty": (0, None, False, None, "the replica has no such table"),
        "public.gone": (1, None, False, None, "the replica has no such table"),
        "public.t": (1, 1, False, None, 'the replica has no column "New"'),
    }


def test_a_pipeline_s_topics_and_routes_say_which_tables_are_compared(db, source):
    source.execute("""CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT 2 AS n;
        CREATE SCHEMA other; CREATE TABLE other.c AS SELECT 3 AS n""")
    db.execute("""CREATE SCHEMA copy; CREATE TABLE copy.a AS SELECT 1 AS n;
        CREATE TABLE t AS SELECT 2 AS n; CREATE TABLE c AS SELECT 3 AS n""")
    route = {"by": "topic", "pattern": r"^.*\.(\w+)$", "replace": "$1", "schema": "copy"}
    pipeline = replicate(db, r"^eu\.shop\.public\..*", processors=[{"route": route}])
    assert {name: row[2] for name, row in compare(db).items()} == {"copy.a": True, "copy.b": False}

    pipeline.update(topics=["shop.public.b"], target="t", processors=[])
    assert compare(db) == {"public.t": equal(1)}

    pipeline.update(topics=["changes"], target="c")
    assert compare(db) == {"public.c": equal(1)}

    pipeline.update(target="t")
    with pytest.raises(psycopg.errors.UndefinedTable, match="replicates no table"):
        compare(db)


def test_replicate_s_tables_are_found_before_any_event_has_come(db, source):
    on_both(db, source, 'CREATE SCHEMA "a.b"; CREATE TABLE "a.b"."Größe 🐘" AS SELECT 1 AS n')
    source.execute("CREATE TABLE t AS SELECT 1")
    db.execute("""SELECT kafka_sink.replicate('p', 'kafka', 'eu.shop');
        UPDATE kafka_sink.pipeline SET enabled = false""")

    assert compare(db) == {
        '"a.b"."Größe 🐘"': equal(1),
        "public.t": (1, None, False, None, "the replica has no such table"),
    }


def test_rows_that_a_reader_cannot_see_never_count_as_equal(db, source):
    on_both(
        db,
        source,
        """CREATE TABLE here AS SELECT 1 AS n; CREATE TABLE there AS SELECT 1 AS n;
        CREATE TABLE visible AS SELECT 1 AS n""",
    )
    for side, name in [(db, "here"), (source, "there")]:
        side.execute(f"""INSERT INTO {name} VALUES (2); CREATE POLICY one ON {name} USING (n = 1);
            ALTER TABLE {name} ENABLE ROW LEVEL SECURITY""")
    owner = db.create_role("LOGIN IN ROLE pg_read_all_data")
    db.execute(f"GRANT USAGE ON FOREIGN SERVER kafka TO {owner}")
    replicate(db, owner=owner)

    result = compare(db)

    assert result.pop("public.visible") == equal(1)
    assert [(row[2], "row-level security" in row[4]) for row in result.values()] == [
        (False, True)
    ] * 2


def test_it_takes_the_right_to_the_pipeline_and_to_the_server(db, source):
    on_both(db, source, "CREATE TABLE t ()")
    owner = db.create_role("LOGIN IN ROLE pg_read_all_data")
    db.execute(f"GRANT USAGE ON FOREIGN SERVER kafka TO {owner}")
    replicate(db, owner=owner)
    stranger = db.create_role("LOGIN IN ROLE pg_read_all_data")
    db.execute(f"GRANT USAGE ON FOREIGN SERVER source TO {stranger}")

    with pytest.raises(psycopg.Error, match='pipeline "p"'):
        compare(db.session(stranger))
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="source"):
        compare(db.session(owner))
    db.execute(f"GRANT USAGE ON FOREIGN SERVER source TO {owner}")
    map_user(db, "source", owner, user=source.reader)
    with pytest.raises(psycopg.Error, match="password is required"):
        compare(db.session(owner))


def wait_until_blocked(source):
    wait_until_equal(lambda: source.value(OTHER_SESSIONS + " AND wait_event_type = 'Lock'"), 1)


def test_one_table_is_locked_at_a_time(db, source):
    on_both(db, source, "; ".join(f"CREATE TABLE {name} AS SELECT 1 AS n" for name in "abc"))
    replicate(db)
    blocker = source.session()
    blocker.execute("BEGIN; LOCK b")
    with ThreadPoolExecutor() as pool:
        result = pool.submit(compare, db.session())
        try:
            wait_until_blocked(source)
            on_both(db, source, "BEGIN; LOCK a NOWAIT; COMMIT")
        finally:
            blocker.execute("ROLLBACK")

    assert list(result.result().values()) == [equal(1)] * 3


@pytest.mark.parametrize("end", ["cancel", "source"])
def test_a_cancel_or_a_lost_source_ends_it_on_both_sides(db, source, end):
    on_both(db, source, "CREATE TABLE t ()")
    replicate(db)
    source.session().execute("BEGIN; LOCK t")
    caller = db.session()
    with ThreadPoolExecutor() as pool:
        result = pool.submit(compare, caller)
        wait_until_blocked(source)
        if end == "cancel":
            caller.connection.cancel()
        else:
            source.execute(OTHER_SESSIONS.replace("count(*)", "pg_terminate_backend(pid)"))
        with pytest.raises(psycopg.Error, match="user request" if end == "cancel" else '"source"'):
            result.result()

    wait_until_equal(lambda: source.value(OTHER_SESSIONS), 0)
    assert caller.value("SELECT 1") == 1
