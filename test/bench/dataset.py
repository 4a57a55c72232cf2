"""A workload made ready to load: its messages in a topic, and its finished rows in a file."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from bench.workloads import Workload
from harness.kafka import Kafka, Topic
from harness.system import give_to_server


@dataclass(frozen=True)
class Dataset:
    workload: Workload
    count: int
    message_bytes: int
    topic: Topic
    rows_file: Path


def prepare(workload: Workload, count: int, kafka: Kafka, folder: Path) -> Dataset:
    messages_file, rows_file = folder / "messages", folder / "rows"
    digest = hashlib.sha256()
    with messages_file.open("wb") as messages, rows_file.open("wb") as rows:
        for message, row in workload.records(count):
            line = f"{message}\n".encode()
            digest.update(line)
            messages.write(line)
            rows.write(f"{row}\n".encode())
    give_to_server(rows_file)

    # Named after its content, so that a topic kept from an earlier run is never a stale one.
    topic = Topic(kafka, f"bench_{workload.name}_{digest.hexdigest()[:12]}")
    _fill(topic, messages_file, count)
    message_bytes = messages_file.stat().st_size - count
    messages_file.unlink()
    return Dataset(workload, count, message_bytes, topic, rows_file)


def _fill(topic: Topic, messages_file: Path, count: int) -> None:
    if topic.name in topic.kafka.topic_names():
        if topic.end_offsets() == [count]:
            return
        topic.kafka.delete_topic(topic.name)
    topic.kafka.create_topic(topic.name)
    with messages_file.open("rb") as messages:
        topic.produce(line[:-1] for line in messages)
