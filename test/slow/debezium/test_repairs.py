"""Replicas that real connectors leave wrong: with "source" they mend, else they say so."""

import random
from contextlib import suppress
from dataclasses import replace
from itertools import product

import psycopg
import pytest
from psycopg.types.json import Jsonb

from debezium.mariadb_source import running_mariadb_source
from debezium.migrations import EXPIRED, MIGRATIONS, PARTITION, Migration
from debezium.mysql_source import running_mysql_source
from debezium.postgres_source import running_postgres_source
from debezium.replica import PATIENCE, Recipe, running_replica
from debezium.source import CLOCK_TABLE
from harness.servers.kafka import Topic
from harness.servers.source import PASSWORD, link_source
from harness.system import LOOPBACK, run
from harness.wait import wait_until, wait_until_equal

pytestmark = pytest.mark.timeout(3 * PATIENCE)

MENDING_SECONDS = 90
DOUBTS = """SELECT relname, state, reason FROM kafka_sink.table_status
    LEFT JOIN pg_class c ON c.oid = relation WHERE state <> 'ok'"""


def link_mysql(db, source):
    source.run(f"""CREATE USER reader IDENTIFIED BY '{PASSWORD}';
        GRANT SELECT, REFERENCES ON {source.schema}.* TO reader""")
    db.execute(f"""CREATE EXTENSION mysql_fdw;
        CREATE SERVER source FOREIGN DATA WRAPPER mysql_fdw OPTIONS (
            host '{LOOPBACK}', port '{source.port}',
            init_command $$SET time_zone = '+00:00', lock_wait_timeout = 2$$);
        CREATE USER MAPPING FOR CURRENT_USER SERVER source
            OPTIONS (username 'reader', password '{PASSWORD}')""")


@pytest.fixture(params=["postgres", "mysql"])
def source(request, installation, db):
    if request.param == "postgres":
        with running_postgres_source(installation) as source:
            link_source(db, source.server, source.db)
            yield source
    else:
        running = running_mysql_source if request.param == "mysql" else running_mariadb_source
        with running() as source:
            link_mysql(db, source)
            yield source


def source_rows(source, table):
    """Each as a set of its columns' names and texts."""
    if source.product == "PostgreSQL":
        return stored_rows(source.db, f"public.{table}")
    names = [line.split("\t")[0] for line in source.run(f"DESC shop.{table}").splitlines()]
    lines = source.run(f"SELECT * FROM shop.{table}").splitlines()
    return sorted(sorted(zip(names, line.split("\t"), strict=True)) for line in lines)


def stored_rows(db, table):
    records = db.records(f"TABLE {table}")
    return sorted(
        sorted((name, "NULL" if value is None else str(value)) for name, value in record.items())
        for record in records
    )


def differing_tables(db, source):
    def differs(table):
        with suppress(psycopg.errors.UndefinedTable):
            return stored_rows(db, f"{source.schema}.{table}") != source_rows(source, table)
        return True

    return sorted(filter(differs, set(source.tables()) - {CLOCK_TABLE, PARTITION}))


def wait_until_mended(db, source):
    try:
        wait_until_equal(lambda: differing_tables(db, source), [], MENDING_SECONDS)
    finally:
        print(
            *db.rows(DOUBTS), *db.column("SELECT statement FROM kafka_sink.schema_change"), sep="\n"
        )


def prepare(source):
    migrations = [m for m in MIGRATIONS if m.statements(source.product)]
    for migration in [*migrations, EXPIRED]:
        source.execute(migration.creation().rstrip("; "))
    return migrations


def migrate(replica, migrations):
    for migration in migrations:
        replica.source.execute(migration.statements(replica.source.product))
    replica.wait_until_sent()


def let_events_expire(replica, kafka):
    replica.pipeline.pause()
    migrate(replica, [EXPIRED])
    topic = Topic(kafka, f"{replica.prefix}.{replica.source.schema}.{EXPIRED.name}")
    topic.delete_records_before(topic.end_offsets()[0])
    replica.pipeline.update(enabled=True)


def set_option(db, name, value):
    db.execute("UPDATE kafka_sink.pipeline SET options = options || %s", [Jsonb({name: value})])


def unflagged_tables(db, source):
    return set(differing_tables(db, source)) - {row[0] for row in db.rows(DOUBTS)}


NO_SCHEMAS = {
    "key.converter": "org.apache.kafka.connect.json.JsonConverter",
    "key.converter.schemas.enable": "false",
    "value.converter.schemas.enable": "false",
}
RECIPES = {
    "advised": Recipe({"table.exclude.list": f"public.{PARTITION}"}),
    "defaults": Recipe(takes_advice=False),
    "schemaless": Recipe(NO_SCHEMAS, takes_advice=False),
}


@pytest.mark.parametrize(
    ("source", "settings"),
    [*product(["postgres", "mysql"], RECIPES), ("mariadb", "advised")],
    indirect=["source"],
)
def test_with_a_source_every_table_ends_equal(db, kafka, source, settings):
    migrations = prepare(source)
    recipe = replace(RECIPES[settings], options={"source": "source"})
    with running_replica(source, kafka, db, recipe) as replica:
        unverified = f"""SELECT relation FROM kafka_sink.table_status
            WHERE verified_at IS NULL AND relation::text !~ '{CLOCK_TABLE}|{PARTITION}'"""
        wait_until_mended(db, source)
        wait_until_equal(lambda: db.column(unverified), [], MENDING_SECONDS)

        migrate(replica, migrations)

        wait_until_mended(db, source)
        let_events_expire(replica, kafka)
        wait_until_mended(db, source)
        leftovers = {"swapped_new", CLOCK_TABLE, PARTITION}
        if source.product == "MariaDB":
            # Its catalog does not tell which of two new tables is the renamed one.
            leftovers.add("renamed")
        else:
            changes = db.column("SELECT statement FROM kafka_sink.schema_change")
            assert f"ALTER TABLE {source.schema}.renamed RENAME TO renamed_to" in changes
        wait_until(lambda: db.rows(DOUBTS), lambda rows: {row[0] for row in rows} <= leftovers, 60)
        unequal = "SELECT relation, problem FROM kafka_sink.compare('p') WHERE NOT equal"
        assert db.rows(unequal) == []


# The events of each are, field for field, those of a harmless change. PostgreSQL sends no DDL.
_WITHOUT_DDL = {"swapped", "last_added_again"}
_LOST_BY_DEFAULT = {"null_for_default", "nulled", "emptied", "left_empty", "surrounded"}
UNSEEN = {
    ("PostgreSQL", "advised"): _WITHOUT_DDL,
    ("PostgreSQL", "defaults"): _WITHOUT_DDL | _LOST_BY_DEFAULT | {"parted_root"},
    ("MySQL", "advised"): set(),
    ("MySQL", "defaults"): _LOST_BY_DEFAULT,
}


@pytest.mark.parametrize("settings", ["advised", "defaults"])
def test_without_a_source_a_table_that_differs_is_stopped_or_suspect(db, kafka, source, settings):
    def reasons():
        return "".join(reason for table, _, reason in db.rows(DOUBTS) if table == EXPIRED.name)

    migrations = prepare(source)
    with running_replica(source, kafka, db, RECIPES[settings]) as replica:
        replica.pipeline.wait(PATIENCE)
        assert db.rows(DOUBTS) == [] or source.product == "MySQL"

        migrate(replica, migrations)

        with suppress(psycopg.errors.ObjectNotInPrerequisiteState, psycopg.errors.QueryCanceled):
            replica.pipeline.wait(30)
        print(*db.rows(DOUBTS), sep="\n")
        assert unflagged_tables(db, source) == UNSEEN[source.product, settings]

        let_events_expire(replica, kafka)
        wait_until(lambda: "deleted before they were read" in reasons())
        set_option(db, "on_data_loss", "continue")
        wait_until(lambda: "lost or skipped" in reasons())

        db.execute("SELECT kafka_sink.trust('p')")
        replica.connector.start_over()
        wait_until(lambda: "snapshot" in reasons(), timeout=PATIENCE)


def test_without_a_source_or_schemas_a_decimal_and_a_new_table_stop(db, kafka, source):
    definition = "(id int PRIMARY KEY, price numeric(6,2))"
    for table in ("made", "unmade"):
        source.execute(f"CREATE TABLE {table} {definition}; INSERT INTO {table} VALUES (1, 4.99)")
    db.execute(f"CREATE SCHEMA IF NOT EXISTS {source.schema}")
    db.execute(f"CREATE TABLE {source.schema}.made {definition}")
    with running_replica(source, kafka, db, RECIPES["schemaless"]) as replica:

        def error(table):
            topic = replica.pipeline.topics().get(f"{replica.prefix}.{source.schema}.{table}", {})
            return topic["last_error"] if topic.get("state") == "stopped" else ""

        wait_until(lambda: "decimal is in base64" in error("made"))
        wait_until(lambda: "schemas.enable" in error("unmade"))
    assert db.rows(f"TABLE {source.schema}.made") == []
    assert db.value("SELECT to_regclass(%s)", [f"{source.schema}.unmade"]) is None


def test_a_repair_copies_nothing_that_the_connector_hides(db, kafka, source):
    hidden = ["excluded", "masked", "hashed", "cut"]
    source.execute(f"""
        CREATE TABLE t (id int PRIMARY KEY, n int, {", ".join(f"{name} text" for name in hidden)});
        INSERT INTO t VALUES (1, 1{", 'secret'" * 4}), (2, 2{", 'secret'" * 4})""")
    table = f"{source.schema}.t"
    settings = {
        "column.exclude.list": f"{table}.excluded.*",
        "column.mask.with.3.chars": f"{table}.masked",
        "column.mask.hash.SHA-256.with.salt.pepper": f"{table}.hashed",
        "column.truncate.to.2.chars": f"{table}.cut",
        "column.propagate.source.type": "(?!.*[.]hashed$).*",
    }
    rows = f"SELECT id, n, masked, cut, added FROM {table} ORDER BY id"
    with running_replica(source, kafka, db, Recipe(settings, {"source": "source"})) as replica:
        replica.pipeline.wait(PATIENCE)
        wait_until(
            lambda: (
                table
                in db.column(
                    "SELECT source_schema || '.' || source_name FROM kafka_sink.verified_table"
                )
            )
        )
        db.execute(f"UPDATE {table} SET n = 0; DELETE FROM {table} WHERE id = 2")
        source.execute(
            "ALTER TABLE t ADD excluded_too varchar(9) DEFAULT 'secret', ADD added int DEFAULT 7"
        )
        wait_until(lambda: "is new" in str(db.rows(DOUBTS)), timeout=MENDING_SECONDS)
        source.execute("UPDATE t SET n = 3 WHERE id = 1")

        expected = [(1, 3, "***", "se", 7), (2, 2, None, None, 7)]
        wait_until_equal(lambda: db.rows(rows), expected, MENDING_SECONDS)
        wait_until(lambda: "t" not in {row[0] for row in db.rows(DOUBTS)})
    assert "secret" not in str(db.rows(f"TABLE {table}"))


@pytest.mark.parametrize("source", ["mysql"], indirect=True)
def test_a_table_that_pt_online_schema_change_swaps_in_ends_equal(db, kafka, source):
    source.execute(Migration("t", None).creation().rstrip("; "))
    with running_replica(source, kafka, db, Recipe(options={"source": "source"})) as replica:
        wait_until_mended(db, source)
        db.execute("CREATE VIEW notes AS SELECT note FROM shop.t")

        options = ["--execute", "--no-version-check", "--recursion-method=none"]
        options += ["--alter=ADD made datetime DEFAULT now(), DROP n"]
        run(["pt-online-schema-change", *options, f"S={source.socket},u=root,D=shop,t=t"])
        source.execute("UPDATE t SET note = 'new' WHERE id = 1")
        replica.wait_until_sent()

        wait_until_mended(db, source)
        wait_until(lambda: "t" not in {row[0] for row in db.rows(DOUBTS)})
    assert db.value("SELECT count(*) FROM notes WHERE note = 'new'") == 1


@pytest.mark.kills_a_backend
@pytest.mark.parametrize("seed", [1])
def test_random_writes_migrations_damage_and_kills_end_equal(db, kafka, source, seed):
    chance = random.Random(seed)
    tables = ["a", "b", "c"]
    notes = dict.fromkeys(tables, "note")
    for table in tables:
        source.execute(f"""CREATE TABLE {table} (id int PRIMARY KEY, note varchar(20), n int);
            INSERT INTO {table} VALUES (0, '', 0)""")
    recipe = Recipe(
        options={"source": "source", "verify_every": "10 seconds"},
        partitions=dict.fromkeys(tables, 3),
    )

    def write(table, step):
        ids = ", ".join(str(chance.randrange(step * 5)) for _ in range(5))
        rows = ", ".join(f"({step * 5 + n}, {step})" for n in range(5))
        source.execute(f"""INSERT INTO {table} (id, n) VALUES {rows};
            UPDATE {table} SET {notes[table]} = 'step {step}' WHERE id IN ({ids});
            DELETE FROM {table} WHERE id = {chance.randrange(step * 5)};
            UPDATE {table} SET id = -{step} WHERE id = {chance.randrange(step * 5)}""")

    def rename(table, step):
        source.execute(f"ALTER TABLE {table} RENAME COLUMN {notes[table]} TO note_{step}")
        notes[table] = f"note_{step}"

    def add(table, step):
        source.execute(f"ALTER TABLE {table} ADD added_{step} int NOT NULL DEFAULT {step}")

    def truncate(table, step):
        source.execute(f"TRUNCATE {table}")

    def damage(table, step):
        name = f"{source.schema}.{table}"
        with suppress(psycopg.errors.DeadlockDetected, psycopg.errors.UndefinedTable):
            db.execute(f"DELETE FROM {name} WHERE id % 7 = {step % 7}")
            db.execute(f"UPDATE {name} SET n = -1 WHERE id % 5 = {step % 5}")
            db.execute(f"INSERT INTO {name} (id) VALUES (1000000 + {step})")

    def kill(table, step):
        db.execute(
            """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE datname = current_database() AND backend_type = %s""",
            [chance.choice(["pg_kafka_sink worker", "pg_kafka_sink verifier"])],
        )

    actions = {write: 40, rename: 2, add: 2, truncate: 1, damage: 5, kill: 3}
    with running_replica(source, kafka, db, recipe) as replica:
        for step in range(1, 301):
            (action,) = chance.choices(list(actions), list(actions.values()))
            action(chance.choice(tables), step)
            if step % 10 == 0:
                replica.wait_until_sent()
        wait_until_mended(db, source)
        replica.pipeline.wait(PATIENCE)
        assert differing_tables(db, source) == []
