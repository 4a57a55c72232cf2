"""Holding the database to what is in Kafka."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import zip_longest

from chaos.features import FEATURES, Feature
from chaos.pipelines import BUCKET, LATENESS, RETENTION
from chaos.scene import Scene
from chaos.stream import PATIENCE, Record
from harness.pipeline import Pipeline
from harness.servers.server_log import signs_of_trouble
from harness.wait import wait_until, wait_until_equal


def _require_same(what: str, found: Sequence[object], expected: Sequence[object]) -> None:
    for place, (one, other) in enumerate(zip_longest(found, expected)):
        before = found[max(place - 2, 0) : place]
        assert one == other, f"{what}: after {before}, found {one}, expected {other}"


def check_counts(scene: Scene) -> None:
    """Holds in every snapshot, also in mid-stream."""
    rows = scene.db.rows(
        "SELECT written, dead_letters,"
        " CASE pipeline WHEN 'journal' THEN (SELECT count(part) FROM journal)"
        "  ELSE (SELECT coalesce(sum(writes), 0) FROM latest) END,"
        " (SELECT count(*) FROM kafka_sink.dead_letter d WHERE d.pipeline = s.pipeline)"
        " FROM kafka_sink.status s WHERE pipeline IN ('journal', 'latest')"
    )
    assert all(row[:2] == row[2:] for row in rows), f"counted, then stored: {rows}"


def _due_records(scene: Scene, pipeline: Pipeline, logs: list[list[Record]]) -> list[Record]:
    """What it must have read, in order, if each truncation and nothing else made a gap."""
    gaps, truncations = scene.gaps(pipeline), scene.stream.truncations
    reasons = "SELECT from_offset, reason FROM kafka_sink.gap WHERE pipeline = %s"
    _require_same(
        f"gaps of {pipeline.name}, {scene.db.rows(reasons, [pipeline.name])}",
        [gap[:2] for gap in gaps],
        [(cut.partition, cut.end_before) for cut in truncations],
    )
    can_locate = scene.db.value("SELECT bool_and(topic_id IS NOT NULL) FROM kafka_sink.progress")
    records = []
    for partition, log in enumerate(logs):
        start = 0
        for cut, (_, _, resumed_at) in zip(truncations, gaps, strict=True):
            if cut.partition == partition:
                _require_same("resumed at", [resumed_at], [cut.offset if can_locate else 0])
                records += [record for record in cut.log_before if record.offset >= start]
                start = resumed_at
        records += [record for record in log if record.offset >= start]
    return records


def _check_journal(scene: Scene, good: list[Record]) -> None:
    _require_same(
        "journal, in the order of writing",
        scene.db.rows("SELECT part, at, n FROM journal WHERE part >= 0 ORDER BY part, position"),
        [(record.partition, record.offset, json.loads(record.value)["n"]) for record in good],
    )


def _check_latest(scene: Scene, good: list[Record]) -> None:
    messages = [json.loads(record.value) for record in good]
    last = {fields["key"]: fields["n"] for fields in messages}
    writes = Counter(fields["key"] for fields in messages)
    _require_same(
        "latest",
        scene.db.rows("SELECT key, n, writes FROM latest ORDER BY key"),
        [(key, last[key], writes[key]) for key in sorted(last)],
    )


def _check_feature(feature: Feature, scene: Scene, good: list[Record]) -> int:
    tables, skipped = feature.model([json.loads(record.value) for record in good])
    for query, rows in tables.items():
        _require_same(query, scene.db.rows(query), rows)
    return skipped


def _check_recent(scene: Scene, records: list[Record]) -> None:
    """By the journal, which has been checked. Each query sees one moment of what is expiring."""
    db, pipeline = scene.db, scene.pipelines[2]
    events = f"(SELECT n, sent - {LATENESS} AS happened FROM journal WHERE part >= 0) events"
    latest_time = f"greatest(now(), '{scene.clock.latest_time()}')"
    kept = f"happened > {latest_time} - interval '{RETENTION}'"
    totals = f"SELECT {BUCKET} AS bucket, count(*), count(DISTINCT n % 7) FROM {events} GROUP BY 1"
    for what, query in {
        "doubled or unknown rows": f"TABLE recent EXCEPT ALL SELECT * FROM {events}",
        "lost rows": f"SELECT * FROM {events} WHERE {kept} EXCEPT ALL TABLE recent",
        "wrong groups": f"TABLE buckets EXCEPT {totals}",
        "lost groups": f"SELECT {BUCKET} FROM {events} WHERE {kept}"
        " EXCEPT SELECT bucket FROM buckets",
    }.items():
        _require_same(f"recent, {what}", db.rows(query), [])
    _require_same("recent, consumed", [sum(pipeline.counts())], [len(records)])
    assert pipeline.status()["skipped_by"]["expired"] > 0

    horizon = db.value(f"SELECT now() - interval '{RETENTION}'")
    overdue = (
        "SELECT happened FROM recent WHERE happened < date_trunc('minute', %(horizon)s)"
        " UNION ALL SELECT bucket FROM buckets WHERE bucket < %(horizon)s - interval '5 seconds'"
    )
    wait_until(lambda: db.rows(overdue, {"horizon": horizon}), lambda rows: not rows, PATIENCE)


def _require_as_in_source(scene: Scene, schema: str) -> None:
    for query in (
        "SELECT id, balance, postings FROM {}.accounts ORDER BY id",
        "SELECT id, transaction, account, amount FROM {}.postings ORDER BY id",
    ):
        expected = scene.bank.source.rows(query.format("public"))
        _require_same(query.format(schema), scene.db.rows(query.format(schema)), expected)


def _check_whole_transactions(scene: Scene) -> None:
    pipeline = Pipeline(scene.db, "bank")
    pipeline.wait(PATIENCE)
    _require_as_in_source(scene, "bank")
    changes = sum(map(len, scene.bank.connector.transactions))
    _require_same("changes applied to the bank", [pipeline.counts()[0]], [changes])
    torn_or_early = """SELECT * FROM (
        SELECT transaction, written_by,
            lag(transaction) OVER earlier AS previous, lag(written_by) OVER earlier AS previous_by
        FROM bank.postings WINDOW earlier AS (ORDER BY id)) pairs
        WHERE written_by < previous_by OR transaction = previous AND written_by <> previous_by"""
    _require_same("transactions torn or out of order", scene.db.rows(torn_or_early), [])


def _check_replica(scene: Scene) -> None:
    """It asks for no repair: those that were asked for must have outlived the faults."""
    Pipeline(scene.db, "replica").wait(PATIENCE)
    doubts = "SELECT relation::text, state, reason FROM kafka_sink.table_status WHERE state <> 'ok'"
    wait_until_equal(lambda: scene.db.rows(f"{doubts} AND pipeline = 'replica'"), [], PATIENCE)
    _require_as_in_source(scene, "public")


def check_everything(scene: Scene) -> tuple[int, int]:
    """Ends the stream. Returns the numbers of good and bad messages."""
    stream = scene.stream
    stream.finish()
    logs = [list(stream.read_back(partition)) for partition in range(stream.partitions)]
    lost = sum(r.offset >= cut.offset for cut in stream.truncations for r in cut.log_before)
    assert sum(map(len, logs)) + lost == stream.sent, "Kafka itself lost or doubled messages"

    checks = [_check_journal, _check_latest, *(partial(_check_feature, f) for f in FEATURES)]
    journal, latest, recent, *featured = scene.stream_pipelines
    for pipeline, check_tables in zip([journal, latest, *featured], checks, strict=True):
        pipeline.wait(PATIENCE)
        records = _due_records(scene, pipeline, logs)
        good = [record for record in records if not record.is_bad]
        bad = [record for record in records if record.is_bad]
        letters = [
            (d["partition"], d["kafka_offset"], d["raw_value"]) for d in pipeline.dead_letters()
        ]
        _require_same(f"dead letters of {pipeline.name}", sorted(letters), sorted(bad))
        _require_same("offsets", pipeline.next_offsets(), stream.topic.end_offsets())
        skipped = check_tables(scene, good) or 0
        counts = (len(good) - skipped, skipped, len(bad))
        _require_same(f"counts of {pipeline.name}", pipeline.counts(), counts)
    recent.wait(PATIENCE)
    _check_recent(scene, _due_records(scene, recent, logs))
    _check_whole_transactions(scene)
    _check_replica(scene)

    for server in scene.servers:
        _require_same("the server's log", signs_of_trouble(server.log(), allow_kill=True), [])
    return len(good), len(bad)
