"""A real MongoDB with every type of BSON, through its own connector and through Debezium's."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import bson
import pymongo
import pytest
from bson.raw_bson import RawBSONDocument
from psycopg.types.json import Jsonb

from debezium.connect import running_connect
from debezium.replica import PATIENCE
from harness.database import Database
from harness.following import columns_of
from harness.pipeline import Pipeline
from harness.servers.kafka import Kafka, Topic
from harness.system import LOOPBACK, free_port, scratch_folder, spawn_server, unique_name
from harness.wait import wait_until

pytestmark = pytest.mark.timeout(2 * PATIENCE)

OID = bson.ObjectId("65a1b2c3d4e5f60718293a4b")
ID = UUID("00112233-4455-6677-8899-aabbccddeeff")
DOCUMENT = {"a": [1, {"b": "x"}]}
ANCIENT = datetime(1815, 12, 10, 1, 2, 3, 4000, tzinfo=UTC)
RECENT = datetime(2026, 1, 2, 3, 4, 5, 678000, tzinfo=UTC)
TIMESTAMPTZ = "timestamp with time zone"

# What MongoDB gets, the column's type, and what that must hold.
TYPES = {
    "double": (0.1, "numeric", Decimal("0.1")),
    "tiny": (5e-324, "numeric", Decimal("4.9e-324")),
    "infinite": (float("-inf"), "numeric", Decimal("-Infinity")),
    "string": ('é"\\\n😀', "text", 'é"\\\n😀'),
    "like_a_date": ("2026-01-02", "text", "2026-01-02"),
    "document": (DOCUMENT, "jsonb", DOCUMENT),
    "list": ([OID, RECENT], "jsonb", [str(OID), "2026-01-02T03:04:05.678Z"]),
    "bytes": (b"\x00\xff", "bytea", b"\x00\xff"),
    "own_bytes": (bson.Binary(b"\x01", 0x80), "bytea", b"\x01"),
    "uuid": (bson.Binary.from_uuid(ID), "uuid", ID),
    "oid": (OID, "text", str(OID)),
    "truth": (True, "boolean", True),
    "recent": (RECENT, TIMESTAMPTZ, RECENT),
    "ancient": (ANCIENT, TIMESTAMPTZ, ANCIENT),
    "regex": (bson.Regex("^a", "i"), "jsonb", {"pattern": "^a", "options": "i"}),
    "reference": (bson.DBRef("c", OID), "jsonb", {"$ref": "c", "$id": str(OID)}),
    "code": (bson.Code("f()"), "text", "f()"),
    "scoped": (bson.Code("f()", {"a": 1}), "jsonb", {"$code": "f()", "$scope": {"a": 1}}),
    "int32": (-(2**31), "bigint", -(2**31)),
    "stamp": (bson.Timestamp(2**32 - 1, 2), "jsonb", {"t": 2**32 - 1, "i": 2}),
    "int64": (2**63 - 1, "bigint", 2**63 - 1),
    "decimal": (bson.Decimal128("1." + "23" * 16), "numeric", Decimal("1." + "23" * 16)),
    "least": (bson.MinKey(), "jsonb", {"$minKey": 1}),
    "greatest": (bson.MaxKey(), "jsonb", {"$maxKey": 1}),
}

# The driver cannot write these deprecated types, so they are given as BSON's elements.
_STRING_C = b"\x02\0\0\0c\0"
RAW_TYPES = {
    "symbol": (b"\x0esymbol\0" + _STRING_C, "text", "c"),
    "pointer": (b"\x0cpointer\0" + _STRING_C + OID.binary, "jsonb", {"$ref": "c", "$id": str(OID)}),
    "nothing": (b"\x0anothing\0", None, None),
    "undefined": (b"\x06undefined\0", None, None),
}

UPDATES = [
    {"$set": {"items.1.qty": 5, "owner.address.city": "Oslo"}},
    {"$push": {"items": {"$each": [{"qty": 7}, {"qty": 8}]}}},
    {"$set": {"items.6": "far", "owner.7": "seven"}},
    {"$unset": {"owner.card": 1, "items.0": 1, "note": 1}},
    {"$inc": {"items.2.qty": 1, "total": 1}},
    {"$rename": {"owner.name": "owner.alias"}},
    [{"$set": {"items": {"$slice": ["$items", 3]}}}],
    {"$set": {"owner.address": None}},
]

_STRING = "org.apache.kafka.connect.storage.StringConverter"
OWN = {
    "connector.class": "com.mongodb.kafka.connect.MongoSourceConnector",
    "database": "shop",
    "startup.mode": "copy_existing",
    "output.json.formatter": "com.mongodb.kafka.connect.source.json.formatter.ExtendedJson",
    "change.stream.show.expanded.events": "true",
    "poll.await.time.ms": 200,
    "key.converter": _STRING,
    "value.converter": _STRING,
}
DEBEZIUM = {
    "connector.class": "io.debezium.connector.mongodb.MongoDbConnector",
    "database.include.list": "shop",
}
CONNECTORS = {
    "its own": ("mongodb", OWN),
    "Debezium with partial updates": ("debezium", DEBEZIUM | {"capture.mode": "change_streams"}),
    "Debezium with whole documents": ("debezium", DEBEZIUM),
}


@contextmanager
def running_mongodb() -> Iterator[tuple[pymongo.MongoClient, str]]:
    with scratch_folder("mongodb") as folder:
        port = free_port()
        server = [Path(os.environ["TEST_MONGODB"]) / "bin" / "mongod", f"--dbpath={folder}"]
        server += [f"--bind_ip={LOOPBACK}", f"--port={port}", "--nounixsocket", "--replSet=set"]
        process = spawn_server([*server, "--wiredTigerCacheSizeGB=0.25"], folder / "mongod.log")
        try:
            with pymongo.MongoClient(
                LOOPBACK, port, directConnection=True, serverSelectionTimeoutMS=120_000
            ) as client:
                members = [{"_id": 0, "host": f"{LOOPBACK}:{port}"}]
                client.admin.command("replSetInitiate", {"_id": "set", "members": members})
                wait_until(lambda: client.admin.command("hello")["isWritablePrimary"], timeout=120)
                yield client, f"mongodb://{LOOPBACK}:{port}/?replicaSet=set"
        finally:
            process.kill()
            process.wait()


@contextmanager
def streaming(
    kafka: Kafka, prefix: str, uri: str, config: dict[str, Any]
) -> Iterator[Callable[[Topic, int], None]]:
    """Gives a function that waits until a topic has so many events."""
    config = config | {"name": prefix, "topic.prefix": prefix}
    config |= {"connection.uri": uri, "mongodb.connection.string": uri}
    is_own = config["connector.class"] == OWN["connector.class"]
    jars = os.environ["TEST_MONGODB_JARS" if is_own else "TEST_DEBEZIUM_JARS"]
    with running_connect(kafka, jars, config) as connector:

        def wait_until_sent(topic: Topic, count: int) -> None:
            def is_sent() -> bool:
                connector.offset()
                return topic.end_offsets()[0] >= count

            wait_until(is_sent, timeout=PATIENCE)

        yield wait_until_sent


def replicate(db: Database, prefix: str, events: str) -> None:
    options = Jsonb({"events": events})
    db.execute("SELECT kafka_sink.replicate('p', 'kafka', %s, %s)", [prefix, options])
    Pipeline(db, "p").wait(120)


def of_every_type(**more: Any) -> RawBSONDocument:
    elements = bson.encode(more | {name: sent for name, (sent, _, _) in TYPES.items()})[4:-1]
    elements += b"".join(element for element, _, _ in RAW_TYPES.values())
    return RawBSONDocument((len(elements) + 5).to_bytes(4, "little") + elements + b"\0")


def cart(id_: Any) -> dict[str, Any]:
    # The ballast makes MongoDB describe an update rather than replace the document.
    items = [{"qty": 1}, {"qty": 2, "ballast": "x" * 500}]
    return {"_id": id_, "owner": {"name": "Ada", "card": "4111"}, "items": items, "note": "n"}


def change_everything(shop: Any) -> None:
    shop.types.insert_one(of_every_type(_id=2))
    shop.types.insert_one({"_id": 3})
    shop.types.update_one({"_id": 3}, {"$set": of_every_type()})

    # Each cart stops after another update, so that none hides the one before.
    for count in range(1, len(UPDATES) + 1):
        id_ = shop.carts.insert_one(cart(bson.ObjectId())).inserted_id
        for update in UPDATES[:count]:
            shop.carts.update_one({"_id": id_}, update)
    shop.carts.create_index("note")
    shop.carts.replace_one({"_id": "replaced"}, {"total": 9})
    shop.carts.delete_many({"_id": {"$in": ["deleted", OID]}})


def without_nulls(row: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in row.items() if value is not None}


@pytest.mark.parametrize(("events", "config"), CONNECTORS.values(), ids=CONNECTORS)
def test_a_replica_equals_its_source(db, kafka, events, config):
    prefix = unique_name("source")
    topics = {name: kafka.create_topic(f"{prefix}.shop.{name}") for name in ("types", "carts")}
    changes = len(UPDATES) + sum(range(len(UPDATES) + 1)) + 3
    # Debezium adds two tombstones, and MongoDB's connector the event of the index.
    extras = 2 if events == "debezium" else 1
    with running_mongodb() as (client, uri):
        shop = client.shop
        shop.types.insert_one(of_every_type(_id=1))
        shop.carts.insert_many([cart("replaced"), cart("deleted"), cart(OID)])
        with streaming(kafka, prefix, uri, config) as wait_until_sent:
            wait_until_sent(topics["types"], 1)
            wait_until_sent(topics["carts"], 3)
            change_everything(shop)
            # An event in another topic would not show that these have been sent.
            wait_until_sent(topics["types"], 4)
            wait_until_sent(topics["carts"], 3 + changes + extras)
        carts = {
            str(c["_id"]): without_nulls(c | {"_id": str(c["_id"])}) for c in shop.carts.find()
        }

    db.execute(
        "CREATE SCHEMA shop; CREATE TABLE shop.carts (_id text PRIMARY KEY);"
        "CREATE TABLE shop.types (_id bigint PRIMARY KEY)"
    )
    replicate(db, prefix, events)

    kept = {name: entry for name, entry in (TYPES | RAW_TYPES).items() if entry[1]}
    types = {name: type_ for name, (_, type_, _) in kept.items()}
    values = {name: value for name, (_, _, value) in kept.items()}
    assert {c["_id"]: without_nulls(c) for c in db.records("SELECT * FROM shop.carts")} == carts
    assert columns_of(db, "shop.types") == {"_id": "bigint not null", **types}
    for id_ in (1, 2, 3):
        assert db.records("SELECT * FROM shop.types WHERE _id = %s", [id_]) == [
            {"_id": id_, **values}
        ]


@pytest.mark.parametrize(("events", "config"), [("mongodb", OWN), ("debezium", DEBEZIUM)])
def test_ids_and_fields_of_mixed_types_and_a_dropped_collection(db, kafka, events, config):
    prefix = unique_name("source")
    mixed, dropped, end = (
        kafka.create_topic(f"{prefix}.shop.{name}") for name in ("mixed", "dropped", "end")
    )
    with running_mongodb() as (client, uri):
        shop = client.shop
        shop.mixed.insert_many([{"_id": id_, "paid": True} for id_ in (1, "1", 2, "2")])
        shop.dropped.insert_one({"_id": 1})
        with streaming(kafka, prefix, uri, config) as wait_until_sent:
            wait_until_sent(mixed, 4)
            wait_until_sent(dropped, 1)
            shop.mixed.update_one({"_id": "1"}, {"$set": {"paid": "no"}})
            shop.mixed.update_one({"_id": 2}, {"$set": {"paid": {"on": [1]}}})
            shop.mixed.delete_one({"_id": "2"})
            shop.dropped.drop()
            shop.end.insert_one({})
            wait_until_sent(end, 1)
            wait_until_sent(mixed, 7)
            wait_until_sent(dropped, 2 if events == "mongodb" else 1)
        events_of_dropped = dropped.end_offsets()[0]

    replicate(db, prefix, events)

    assert dict(db.rows("SELECT _id, _doc FROM shop.mixed")) == {
        1: {"paid": True},
        "1": {"paid": "no"},
        2: {"paid": {"on": [1]}},
    }
    suspects = db.column("SELECT relation::text FROM kafka_sink.table_status WHERE state <> 'ok'")
    # Debezium's connector sends nothing for a drop.
    assert (suspects, events_of_dropped) == (
        (["shop.dropped"], 2) if events == "mongodb" else ([], 1)
    )
