"""What was written against a release, and what was stored with it, goes on working."""

import json

import psycopg
import pytest

from harness.data.numbered import create_table, numbered, stored_ids
from harness.install.build import build_for_tests, pg_config
from harness.install.releases import FOLDER, RELEASES, released_installation
from harness.pipeline import create_pipeline, running_workers
from harness.servers.postgres import running_postgres
from harness.system import unused_address
from harness.wait import wait_until, wait_until_equal

pytestmark = pytest.mark.parametrize("version", RELEASES)

DESCRIBE_SCHEMA = """
WITH member AS (
    SELECT classid, objid FROM pg_depend WHERE deptype = 'e'
       AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pg_kafka_sink'))
SELECT concat_ws(' ', pg_describe_object(classid, objid, 0), description)
FROM member LEFT JOIN pg_description ON (classoid, objoid) = (classid, objid)
UNION ALL SELECT concat(pg_get_functiondef(oid), proacl) FROM pg_proc
    WHERE pronamespace = 'kafka_sink'::regnamespace
UNION ALL SELECT concat_ws(' ', relname, relkind, relacl, relrowsecurity, reloptions,
                           pg_get_viewdef(c.oid), pg_get_indexdef(c.oid), attnum, attname,
                           format_type(atttypid, atttypmod), attnotnull, attacl,
                           attcollation::regcollation, pg_get_expr(adbin, adrelid))
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
         LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE relnamespace = 'kafka_sink'::regnamespace
UNION ALL SELECT concat(pg_get_triggerdef(oid), tgenabled) FROM pg_trigger WHERE NOT tgisinternal
UNION ALL SELECT concat(conrelid::regclass, conname, pg_get_constraintdef(oid)) FROM pg_constraint
    WHERE connamespace = 'kafka_sink'::regnamespace
UNION ALL SELECT p::text FROM pg_policies p
UNION ALL SELECT concat(nspacl, initprivs) FROM pg_namespace n JOIN pg_init_privs ON objoid = n.oid
    WHERE nspname = 'kafka_sink'
UNION ALL SELECT unnest(extconfig)::regclass::text FROM pg_extension
ORDER BY 1
"""


FUNCTIONS = """
SELECT concat(proname, '(', pg_get_function_arguments(oid)), pg_get_function_result(oid)
FROM pg_proc WHERE pronamespace = 'kafka_sink'::regnamespace
"""

COLUMNS = """
SELECT relname, attnum, attname, format_type(atttypid, atttypmod)
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
WHERE relnamespace = 'kafka_sink'::regnamespace AND relkind <> 'i'
  AND coalesce(obj_description(c.oid, 'pg_class'), '') NOT LIKE 'internal:%'
"""

# Of steps. The update takes them out of stored pipelines.
REMOVED_KEYS = {"debezium": {"copies"}}


@pytest.fixture
def old(installation, new_database, version):
    """A database with the release's schema."""
    folder = installation.root / pg_config("sharedir").lstrip("/") / "extension"
    script = folder / f"pg_kafka_sink--{version}.sql"
    script.write_text((FOLDER / f"{version}.sql").read_text())
    script.chmod(0o644)
    database = new_database(extension=False)
    database.execute(f"CREATE EXTENSION pg_kafka_sink VERSION '{version}'")
    return database


def refusal(db, statement, parameters=None):
    """The statement's error, or an empty text. Nothing of it stays."""
    try:
        with db.connection.transaction(force_rollback=True):
            db.execute(statement, parameters)
    except psycopg.DatabaseError as error:
        return str(error)
    return ""


def assert_are_known(names, try_name, complaint):
    assert complaint in try_name("no_such_name")
    assert [name for name in names if complaint in try_name(name)] == []


def test_an_updated_schema_equals_a_fresh_one(db, old):
    old.execute("ALTER EXTENSION pg_kafka_sink UPDATE")
    assert old.column(DESCRIBE_SCHEMA) == db.column(DESCRIBE_SCHEMA)


def test_a_stored_step_loses_the_key_copies(old):
    steps = [{"debezium": {"topic_prefix": "shop", "copies": ".*"}}, {"snake_case": {}}]
    old.execute("ALTER TABLE kafka_sink.pipeline DISABLE TRIGGER USER")
    old.execute(
        "INSERT INTO kafka_sink.pipeline (id, name, server, topics, processors, enabled)"
        " VALUES (gen_random_uuid(), 'p', 'kafka', '{t}', %s, false)",
        [json.dumps(steps)],
    )
    old.execute("ALTER EXTENSION pg_kafka_sink UPDATE")
    del steps[0]["debezium"]["copies"]
    assert old.value("SELECT processors FROM kafka_sink.pipeline") == steps


def test_every_function_argument_and_column_is_still_there(db, old):
    assert set(old.rows(COLUMNS)) <= set(db.rows(COLUMNS))
    # Arguments and result columns may have been added at the end.
    today = db.rows(FUNCTIONS)
    assert [
        call
        for call, result in old.rows(FUNCTIONS)
        if not any(c.startswith(call) and r.startswith(result.rstrip(")")) for c, r in today)
    ] == []


def test_every_setting_format_and_step_is_still_there(db, version):
    release = RELEASES[version]
    assert set(release["settings"]) <= set(db.column("SELECT name FROM pg_settings"))

    decode = "SELECT kafka_sink.decode('', %s, %s)"
    as_it_fits = "SELECT kafka_sink.decode('', %(name)s, is_key => %(name)s = 'auto')"
    assert_are_known(
        release["formats"], lambda name: refusal(db, as_it_fits, {"name": name}), "unknown format"
    )
    for name, keys in release["format_options"].items():

        def try_option(key, name=name):
            return refusal(db, decode, [name, json.dumps({name: {key: None}})])

        assert_are_known(keys, try_option, "unknown key")

    process = "SELECT kafka_sink.process(%s, kafka_sink.make_message())"
    for name, keys in release["steps"].items():

        def try_key(key, name=name):
            return refusal(db, process, [json.dumps([{name: {key: None}}])])

        assert_are_known(set(keys) - REMOVED_KEYS.get(name, set()), try_key, "unknown key")


def test_every_option_is_still_there(db, version):
    release = RELEASES[version]
    db.create_server(unused_address())
    create_table(db)
    create_pipeline(db, "topic", enabled=False, options=dict.fromkeys(release["options"]))

    db.execute("CREATE SERVER web FOREIGN DATA WRAPPER kafka_sink_http OPTIONS (url 'http://h')")
    for server, wrapper in (("kafka", "kafka_sink_broker"), ("web", "kafka_sink_http")):
        statements = {
            "server": f"CREATE SERVER s FOREIGN DATA WRAPPER {wrapper}",
            "mapping": f"CREATE USER MAPPING FOR PUBLIC SERVER {server}",
        }
        for place, names in release["wrappers"][wrapper].items():

            def try_option(name, statement=statements[place]):
                error = refusal(db, f"{statement} OPTIONS ({name} '1')")
                return error.replace("cannot be set on", "invalid option")

            assert_are_known(names, try_option, "invalid option")


@pytest.mark.timeout(600)
def test_the_real_release_is_updated_and_goes_on_from_its_offsets(kafka, topic, version):
    with released_installation(version) as installation, running_postgres(installation) as postgres:
        db = postgres.create_database()
        assert db.column("SELECT extversion FROM pg_extension WHERE extname ~ 'kafka'") == [version]
        db.create_server(kafka.address)
        create_table(db)
        topic.produce([*numbered([1, 2, 2]), b"not json"])
        pipeline = create_pipeline(db, topic, processors=[{"dedupe": {"by": ["value.id"]}}])
        pipeline.wait()
        (letter,), (definition,) = pipeline.dead_letters(), db.records("TABLE kafka_sink.pipeline")

        postgres.stop()
        installation.install(build_for_tests())
        position = postgres.log_position()
        postgres.start()
        db.reconnect()
        topic.produce(numbered([2, 3]))
        wait_until(lambda: "ALTER EXTENSION" in postgres.log(since=position))
        wait_until_equal(lambda: running_workers(db), [])
        with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState) as error:
            pipeline.status()
        assert "ALTER EXTENSION pg_kafka_sink UPDATE" in error.value.diag.message_hint
        assert stored_ids(db) == [1, 2]

        db.execute("ALTER EXTENSION pg_kafka_sink UPDATE")
        pipeline.wait()
        assert stored_ids(db) == [1, 2, 3]
        assert pipeline.counts() == (3, 2, 1)
        assert pipeline.dead_letters()[0].items() >= letter.items()
        definition["options"]["unknown_fields"] = "ignore"
        assert db.records("TABLE kafka_sink.pipeline") == [definition | {"owner_role": db.user}]

        db.execute("""UPDATE kafka_sink.dead_letter SET raw_value = '{"id": 4}'""")
        assert db.column("SELECT outcome FROM kafka_sink.replay('p')") == ["written"]
        assert stored_ids(db) == [1, 2, 3, 4]
