"""Restores, standbys, upgrades, and dropping what a pipeline depends on."""

import os

import psycopg
import pytest

from chaos.volume import limited_file_size
from harness.data.numbered import (
    before_insert,
    create_table,
    gate_at,
    numbered,
    stored_ids,
    wait_for_blocked_worker,
)
from harness.database import Database
from harness.pipeline import Pipeline, create_pipeline, running_workers
from harness.servers.postgres import blank_postgres, running_postgres
from harness.system import as_server, run
from harness.wait import wait_until, wait_until_equal

pytestmark = pytest.mark.usefixtures("table")


def client(postgres, db, program, *arguments):
    return run(
        [postgres.bindir / program, *arguments], env=os.environ | postgres.environment(db.name)
    )


def test_a_parallel_restore_brings_back_all_state_and_stays_paused(
    postgres, new_database, db, topic, tmp_path
):
    dedupe = [{"dedupe": {"by": ["value.id"], "ttl": "1 day"}}]
    topic.produce([{"id": 1}, "bad"])
    create_pipeline(db, topic, processors=dedupe).wait()
    client(postgres, db, "pg_dump", "--format=directory", "--jobs=3", "--file", tmp_path / "dump")
    topic.produce([{"id": 1}, {"id": 2}, "worse"])

    copy = new_database(extension=False)
    options = ["--jobs=4", "--exit-on-error", "--dbname", copy.name]
    client(postgres, copy, "pg_restore", *options, tmp_path / "dump")

    restored = Pipeline(copy, "p")
    assert "restored" in restored.wait_for_state("paused")["last_error"]
    restored.update(enabled=True)
    restored.wait()
    assert stored_ids(copy) == [1, 2]
    assert restored.counts() == (2, 1, 2)
    assert [letter["raw_value"] for letter in restored.dead_letters()] == [b"bad", b"worse"]


@pytest.mark.drill
def test_a_dump_in_mid_stream_has_the_offsets_of_its_rows(postgres, new_database, db, topic):
    topic.produce(numbered(range(3000)))
    create_pipeline(db, topic, options={"batch_size": 2})
    wait_until(lambda: stored_ids(db))
    dump = postgres.folder / f"{db.name}.dump"
    client(postgres, db, "pg_dump", "--format=custom", "--file", dump)

    copy = new_database(extension=False)
    client(postgres, copy, "pg_restore", "--exit-on-error", "--dbname", copy.name, dump)

    restored = Pipeline(copy, "p")
    restored.update(enabled=True, options={})
    restored.wait()
    assert stored_ids(copy) == list(range(3000))


def test_an_ordinary_role_dumps_its_tables_without_our_schema(postgres, db, no_broker):
    role = db.create_role()
    db.execute(f"ALTER TABLE t OWNER TO {role}")

    dump = client(postgres, db, "pg_dump", "--username", role, "--exclude-schema=kafka_sink")

    assert "COPY public.t" in dump


def test_a_standby_shows_progress_and_takes_over_when_promoted(installation, postgres, db, topic):
    topic.produce(numbered([1]))
    create_pipeline(db, topic).wait()

    with blank_postgres(installation) as standby:
        standby.initialize_as_standby(postgres)
        standby.start()
        with Database(standby.address(db.name)) as copy:
            pipeline = Pipeline(copy, "p")
            assert "standby" in pipeline.wait_for_state("paused")["last_error"]
            assert pipeline.next_offsets() == [1]
            with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
                pipeline.ingest(numbered([9]))
            postgres.stop()
            topic.produce(numbered([2]))

            standby.promote()

            pipeline.wait()
            assert stored_ids(copy) == [1, 2]


@pytest.mark.drill
def test_pg_upgrade_runs_no_worker_and_the_pipeline_resumes_after_it(installation, kafka, topic):
    with running_postgres(installation) as old, blank_postgres(installation) as new:
        with Database(old.address()) as db:
            db.execute("CREATE EXTENSION pg_kafka_sink")
            db.create_server(kafka.address)
            create_table(db)
            topic.produce([{"id": 1}, "bad"])
            create_pipeline(db, topic).wait()
        old.stop()
        new.initialize()
        topic.produce(numbered([2]))

        options = ["-b", old.bindir, "-B", new.bindir, "-d", old.data, "-D", new.data, "--no-sync"]
        options += ["-U", "postgres", "-p", str(old.port), "-P", str(new.port)]
        run(as_server([new.bindir / "pg_upgrade", *options]), cwd=new.folder)
        new.start()

        with Database(new.address()) as db:
            Pipeline(db, "p").wait()
            assert stored_ids(db) == [1, 2]
            assert Pipeline(db, "p").counts() == (2, 0, 1)


def test_a_database_with_workers_is_dropped_with_force(postgres, new_database, db, kafka, topic):
    doomed = new_database()
    doomed.create_server(kafka.address)
    create_table(doomed)
    for database in (db, doomed):
        create_pipeline(database, topic, workers=2).wait()

    db.execute(f"DROP DATABASE {doomed.name} WITH (FORCE)")

    topic.produce(numbered([1]))
    Pipeline(db, "p").wait()
    assert stored_ids(db) == [1]
    query = "SELECT DISTINCT datname FROM pg_stat_activity WHERE backend_type LIKE '%sink worker'"
    assert db.column(query) == [db.name]


def test_a_database_with_paused_pipelines_can_be_copied_renamed_and_dropped(postgres, db, topic):
    pipeline = create_pipeline(db, topic)
    pipeline.wait()
    pipeline.pause()
    db.close()

    with Database(postgres.address()) as maintenance:
        maintenance.execute(f"CREATE DATABASE {db.name}_copy TEMPLATE {db.name}")
        maintenance.execute(f"ALTER DATABASE {db.name} RENAME TO {db.name}_old")
        for suffix in ("copy", "old"):
            maintenance.execute(f"DROP DATABASE {db.name}_{suffix}")
        assert not maintenance.rows("SELECT FROM pg_database WHERE datname ~ %s", [db.name])


def test_a_worker_without_a_broker_does_not_hold_up_drop_database(postgres, db, no_broker):
    create_pipeline(db, "topic").wait_for_state("retrying")
    other = postgres.create_database(extension=False)

    db.execute("SET statement_timeout = '30s'")
    db.execute(f"DROP DATABASE {other.name}")

    assert running_workers(db)


def test_the_extension_can_be_dropped_under_a_batch_and_created_again(db, kafka, topic):
    # The drop waits for the batch to end.
    db.execute(f"ALTER DATABASE {db.name} SET lock_timeout = '500ms'")
    topic.produce(numbered([1]))
    with gate_at(db, 1):
        create_pipeline(db, topic)
        worker = wait_for_blocked_worker(db)
        db.execute("DROP EXTENSION pg_kafka_sink CASCADE")
    wait_until(lambda: worker not in running_workers(db))
    assert stored_ids(db) == []

    db.execute("CREATE EXTENSION pg_kafka_sink")
    db.create_server(kafka.address)
    create_pipeline(db, topic).wait()

    assert stored_ids(db) == [1]


@pytest.mark.parametrize("dropped", ["TABLE t", "SERVER kafka"])
def test_a_dropped_table_or_server_is_waited_for(db, kafka, topic, dropped):
    pipeline = create_pipeline(db, topic)
    pipeline.wait()
    db.execute(f"DROP {dropped}")
    topic.produce(numbered([1]))
    pipeline.wait_for_error("does not exist")

    if dropped == "TABLE t":
        create_table(db)
    else:
        db.create_server(kafka.address)

    pipeline.wait()
    assert stored_ids(db) == [1]


def test_a_target_that_becomes_unlogged_is_not_written(db, topic):
    pipeline = create_pipeline(db, topic)
    pipeline.wait()
    db.execute("ALTER TABLE t SET UNLOGGED")
    topic.produce(numbered([1]))
    pipeline.wait_for_error("unlogged")
    assert pipeline.counts() == (0, 0, 0)

    db.execute("ALTER TABLE t SET LOGGED")

    pipeline.wait()
    assert stored_ids(db) == [1]


def test_a_schema_of_another_version_stops_workers_and_names_the_cure(db, topic):
    pipeline = create_pipeline(db, topic)
    pipeline.wait()

    db.execute("UPDATE pg_extension SET extversion = '0.0' WHERE extname = 'pg_kafka_sink'")

    wait_until_equal(lambda: running_workers(db), [])
    with pytest.raises(psycopg.DatabaseError, match="ALTER EXTENSION pg_kafka_sink UPDATE"):
        pipeline.status()


@pytest.mark.drill
def test_a_prepared_transaction_starts_its_pipeline_when_committed(postgres, db, topic):
    postgres.restart(max_prepared_transactions=1)
    db.reconnect()
    topic.produce(numbered([1]))
    db.execute("BEGIN")
    pipeline = create_pipeline(db, topic)
    db.execute("PREPARE TRANSACTION 'later'")
    postgres.restart(max_prepared_transactions=1)
    db.reconnect()

    db.execute("COMMIT PREPARED 'later'")

    pipeline.wait(60)
    assert stored_ids(db) == [1]


@pytest.mark.kills_a_backend
def test_a_message_that_keeps_crashing_the_server_fails_its_pipeline(postgres, db, kafka):
    topic = kafka.create_topic(partitions=2)
    topic.produce(numbered([0]), partition=1)
    topic.produce(numbered([1]))
    # Each worker first commits a message of the other partition, which must not clear its name.
    before_insert(
        db,
        "IF NEW.id = 0 THEN"
        " IF NOT EXISTS (SELECT FROM t WHERE note = pg_backend_pid()::text) THEN"
        "  RAISE 'not yet' USING ERRCODE = 'P0099'; END IF;"
        " PERFORM pg_sleep(600);"
        "END IF; NEW.note = pg_backend_pid();",
    )
    pipeline = create_pipeline(db, topic, options={"batch_size": 1, "retry_errors": ["P0099"]})
    sleepers = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"

    for _ in range(5):
        postgres.kill_backend(wait_until(lambda: db.column(sleepers))[0])
        db.reconnect()
        topic.produce(numbered([1]))

    assert "5 times in a row" in pipeline.wait_for_state("failed")["last_error"]
    db.execute("DROP TRIGGER hook ON t")
    pipeline.update(enabled=True)
    pipeline.wait()
    assert stored_ids(db) == [0] + [1] * 6


def test_a_file_that_may_not_grow_is_an_outage(db, topic):
    db.execute("CREATE UNLOGGED TABLE big AS SELECT generate_series(1, 40000) AS id")
    # No row may fit in a page that is there, since its commit would write WAL past the limit.
    db.execute("VACUUM FULL big")
    db.execute("ALTER TABLE big SET (fillfactor = 10)")
    # Unlogged, or the limit would apply to the WAL as well.
    options = {"allow_unsafe_target": True}
    pipeline = create_pipeline(db, topic, target="big", options=options)
    pipeline.wait()

    with limited_file_size([pipeline.worker_pid()]):
        topic.produce(numbered(range(1000)))
        assert pipeline.wait_for_error("File too large")["state"] != "failed"

    pipeline.wait()
    assert pipeline.counts() == (1000, 0, 0)


@pytest.mark.parametrize("scope", ["DATABASE", "ROLE CURRENT_USER IN DATABASE"])
def test_a_read_only_database_is_waited_for(db, topic, scope):
    db.execute(f"ALTER {scope} {db.name} SET default_transaction_read_only = on")
    topic.produce(numbered([1]))
    pipeline = create_pipeline(db, topic)
    pipeline.wait_for_error("read-only")

    db.execute(f"ALTER {scope} {db.name} RESET ALL")

    pipeline.wait()
    assert pipeline.counts() == (1, 0, 0)
