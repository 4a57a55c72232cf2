"""While a full batch is written, a thread takes the next from Kafka. Nothing shows but the speed."""

import re
from random import Random

from harness.numbered import gate_at, numbered, stored_ids, wait_for_blocked_worker
from harness.pipeline import create_pipeline

CHAIN = [
    {
        "sql": {
            "query": "SELECT value, topic, partition, kafka_offset, kafka_timestamp,"
            " raw_key::text, headers::text"
        }
    }
]
COLUMNS = """value jsonb, topic text, partition int, kafka_offset bigint,
    kafka_timestamp timestamptz, raw_key text, headers text"""
LETTER = ("topic", "partition", "kafka_offset", "raw_key", "raw_value", "headers", "error")


def events_read_ahead(postgres, since):
    return sum(map(int, re.findall(r"read (\d+) events ahead", postgres.log(since=since))))


def log_debug_messages(db):
    name = db.value("SELECT current_database()")
    db.execute(f'ALTER DATABASE "{name}" SET log_min_messages = debug1')


def send_at_random(random, topic):
    def value():
        text = "x" * random.choice([0, 10, random.randrange(730, 780), 5000])
        return random.choice([{"text": text}] * 6 + [b"{" + text.encode(), b"", None])

    for _ in range(20):
        count = random.randrange(1, 30)
        topic.produce(
            [value() for _ in range(count)],
            [random.choice([None, b"", b"key"]) for _ in range(count)],
            partition=random.randrange(2),
            headers=random.choice([[], [], [("trace", b"1"), ("empty", None)]]),
            timestamp=random.randrange(1, 2**40),
        )


def test_rows_and_dead_letters_are_those_of_plain_polls(postgres, db, kafka):
    random = Random(0)
    topics = [kafka.create_topic(partitions=2) for _ in range(2)]
    for topic in topics:
        send_at_random(random, topic)
    db.execute(f"CREATE TABLE t ({COLUMNS})")
    log_debug_messages(db)

    def load(**options):
        since = postgres.log_position()
        options |= {"max_consecutive_errors": 0}
        pipeline = create_pipeline(db, *topics, processors=CHAIN, options=options)
        pipeline.wait()
        rows = db.rows("TABLE t ORDER BY topic, partition, kafka_offset")
        letters = sorted(
            tuple(letter[name] for name in LETTER) for letter in pipeline.dead_letters()
        )
        outcome = rows, letters, pipeline.counts()
        pipeline.delete()
        db.execute("DELETE FROM t")
        return outcome, events_read_ahead(postgres, since)

    expected, ahead = load()
    assert ahead == 0
    assert len(expected[0]) > 300 and len(expected[1]) > 50
    for options in [{"batch_size": 1}, {"batch_size": 23}, {"batch_bytes": 8000}]:
        outcome, ahead = load(**options)
        assert outcome == expected
        assert ahead > 0


def test_what_was_read_ahead_of_an_outage_is_loaded_once(postgres, db, shared_broker, table):
    topic = shared_broker.create_topic()
    topic.produce(numbered(range(1000)))
    log_debug_messages(db)
    since = postgres.log_position()
    with shared_broker.relay() as relay:
        db.create_server(relay.address)
        with gate_at(db, 150):
            pipeline = create_pipeline(db, topic, options={"batch_size": 100})
            worker = wait_for_blocked_worker(db)
            with relay.down():
                db.execute("SELECT pg_cancel_backend(%s)", [worker])
                pipeline.wait_for_error("Kafka")
        pipeline.wait()
        assert stored_ids(db) == list(range(1000))
        pipeline.delete()
    assert events_read_ahead(postgres, since) > 0
