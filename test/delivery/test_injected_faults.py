"""A failure, a crash or a rival at each step of a write."""

import pytest

from harness.data.numbered import numbered, stored_ids
from harness.injection import injected, wait_until_paused
from harness.pipeline import create_pipeline
from harness.system import CHECKOUT, run
from harness.wait import wait_until

STEPS = ["rows written", "dead letters stored", "fenced", "offsets stored", "committed"]


@pytest.mark.parametrize(
    "action", ["fail", pytest.param("crash", marks=pytest.mark.kills_a_backend)]
)
@pytest.mark.parametrize("step", STEPS)
def test_each_message_counts_once(postgres, db, topic, table, step, action):
    pipeline = create_pipeline(db, topic)
    pipeline.wait()
    start = postgres.log_position()

    with injected(db, f"commit: {step}", action):
        topic.produce([*numbered([1, 2]), b"bad"])
        sign = "injected failure" if action == "fail" else "all server processes terminated"
        wait_until(lambda: sign in postgres.log(start))
    postgres.wait_until_ready()
    db.reconnect()
    topic.produce(numbered([3]))
    pipeline.wait()

    assert (stored_ids(db), pipeline.counts()) == ([1, 2, 3], (3, 0, 1))
    assert len(pipeline.dead_letters()) == 1


def test_a_users_build_has_no_injection_points():
    flags = ["make", "-C", CHECKOUT, "--eval=flags: ; $(info $(CPPFLAGS))", "flags"]
    assert "INJECTION" in run([*flags, "injection_points=yes"])
    assert "INJECTION" not in run(flags)


@pytest.mark.parametrize("step", STEPS[:2])
def test_a_pipeline_that_is_paused_before_the_fence_commits_nothing(db, topic, table, step):
    pipeline = create_pipeline(db, topic)
    pipeline.wait()
    with injected(db, f"commit: {step}", "pause"):
        topic.produce(numbered([1]))
        wait_until_paused(db)
        pipeline.update(enabled=False)

    wait_until(lambda: not pipeline.worker_pids())
    assert (stored_ids(db), pipeline.counts()) == ([], (0, 0, 0))


@pytest.mark.parametrize("options", [{}, {"version_column": "n"}], ids=["direct", "search"])
def test_a_key_that_comes_between_the_search_and_the_write_is_updated(db, topic, options):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int, own text)")
    if not options:
        db.execute(f"ALTER DATABASE {db.name} SET kafka_sink.direct_insert = on")
    pipeline = create_pipeline(db, topic, mode="upsert", options=options)
    with injected(db, "write: searched", "pause"):
        topic.produce([{"id": 1, "n": 2}, {"id": 2, "n": 2}])
        wait_until_paused(db)
        db.execute("INSERT INTO t VALUES (1, 1, 'rival')")
    pipeline.wait()

    assert db.rows("TABLE t ORDER BY id") == [(1, 2, "rival"), (2, 2, None)]
    assert pipeline.counts() == (2, 0, 0)


@pytest.mark.parametrize("exists", [True, False])
def test_a_partial_update_keeps_what_a_rival_wrote_meanwhile(db, topic, exists):
    db.execute("CREATE TABLE t (_id int PRIMARY KEY, doc jsonb)")
    db.execute("INSERT INTO t SELECT 1, '{}' WHERE %s", [exists])
    change = {"operationType": "update", "documentKey": {"_id": 1}}
    pipeline = create_pipeline(db, topic, processors=[{"mongodb": {}}])

    with db.session() as rival, rival.connection.transaction():
        rival.execute(
            """INSERT INTO t VALUES (1, '{"a": 1}')
            ON CONFLICT (_id) DO UPDATE SET doc = excluded.doc"""
        )
        topic.produce([change | {"updateDescription": {"updatedFields": {"doc.b": 2}}}])
        wait_until(lambda: db.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
    pipeline.wait()

    assert db.column("SELECT doc FROM t") == [{"a": 1, "b": 2}]
