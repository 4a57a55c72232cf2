"""Children, versions, key changes, collations, foreign keys and follow_schema, all at once.

The model is a dictionary of orders, to which each change event is applied alone.
"""

import copy
import itertools
import os
import random
from dataclasses import dataclass, field

import pytest

from harness.pipeline import create_pipeline

SEED = int(os.environ.get("TEST_SEED", "1"))
IGNORING_CASE = "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)"


@dataclass(frozen=True)
class Layout:
    # Of the key's column, of its index alone, or of neither.
    collation: str | None
    has_foreign_keys: bool
    has_versions: bool
    # A delegated table cannot change a key, so it deletes the row and inserts another.
    updates_keys: bool = True

    def __str__(self):
        return f"{self.collation}-keys={self.has_foreign_keys}-versions={self.has_versions}"

    @property
    def schema(self):
        collate = "COLLATE anycase" if self.collation == "column" else ""
        sql = f"CREATE COLLATION IF NOT EXISTS anycase {IGNORING_CASE};" if self.collation else ""
        sql += f"""CREATE TABLE t (id int NOT NULL, code text {collate} NOT NULL, v int);
            CREATE UNIQUE INDEX ON t (id, code {"COLLATE anycase" if self.collation else ""});"""
        if not self.has_foreign_keys:
            return sql
        refer = "FOREIGN KEY (parent, code) REFERENCES t (id, code)"
        cascade = f"ON DELETE CASCADE {'ON UPDATE CASCADE' if self.updates_keys else ''}"
        return f"""{sql}
            CREATE TABLE items (parent int, code text {collate}, sku int,
                                PRIMARY KEY (parent, sku), {refer} {cascade});
            CREATE TABLE notes (parent int, code text {collate}, {refer} {cascade})"""


# A foreign key compares in its column's collation, whatever the index has.
LAYOUTS = [
    Layout(*choice)
    for choice in itertools.product([None, "column", "index"], [False, True], [False, True])
    if choice[:2] != ("index", True)
]


@dataclass
class Order:
    fields: dict = field(default_factory=dict)
    items: list = field(default_factory=list)
    notes: int = 0


@dataclass
class Model:
    layout: Layout
    orders: dict = field(default_factory=dict)
    deleted: dict = field(default_factory=dict)

    def is_stale(self, key, version):
        last = self.orders[key].fields["v"] if key in self.orders else self.deleted.get(key, 0)
        return self.layout.has_versions and version < last

    def delete(self, key, version):
        if key in self.orders and self.is_stale(key, version):
            return "skipped"
        is_there = self.orders.pop(key, None)
        self.deleted[key] = version if is_there else max(version, self.deleted.get(key, 0))
        return "written"

    def move(self, old, new, version):
        is_free = new == old or not (new in self.orders or self.is_stale(new, version))
        order = self.orders.get(old)
        if (
            self.delete(old, version) == "written"
            and order
            and is_free
            and self.layout.updates_keys
        ):
            self.orders[new] = order

    def write(self, row, before, version):
        key, skus = row["id"], [item["sku"] for item in row.get("items", [])]
        if before and (before["id"], before["code"]) != (key, row["code"]):
            self.move(before["id"], key, version)
        if self.is_stale(key, version):
            return "skipped"
        if self.layout.has_foreign_keys and len(set(skus)) < len(skus):
            return "rejected"
        order = self.orders.setdefault(key, Order())
        order.fields |= {name: row[name] for name in "abc" if name in row} | {"v": version}
        order.items = sorted(skus) if "items" in row else order.items
        return "written"

    def apply(self, event):
        """A message that is rejected leaves nothing."""
        earlier, version = copy.deepcopy((self.orders, self.deleted)), event["source"]["lsn"]
        if event["op"] == "d":
            return self.delete(event["before"]["id"], version)
        if (outcome := self.write(event["after"], event["before"], version)) == "rejected":
            self.orders, self.deleted = earlier
        return outcome

    def contents(self):
        return {key: (o.fields, o.items, o.notes) for key, o in self.orders.items()}


def random_events(rng, layout):
    """Stretches of alike events make the groups and merges large."""
    clock = itertools.count(1)
    while True:
        keys, trouble = rng.choice([1, 3, 12]), rng.choice([0, 0, 0.15])
        ops = rng.choice(["u", "u", "uuud", "uumd", "m"])
        fields = rng.sample("abc", rng.randint(0, 2))
        for _ in range(rng.randint(1, 15)):
            old, key = (
                {"id": rng.randrange(keys), "code": rng.choice("kK" if layout.collation else "k")}
                for _ in range(2)
            )
            op, version = rng.choice(ops), next(clock) - rng.choice([0, 0, 0, 8, 30])
            skus = rng.sample(range(5), rng.randrange(4)) + [9, 9] * (rng.random() < trouble)
            row = key | {name: rng.randrange(9) for name in fields}
            if op == "m" or rng.random() < 0.9:
                row["items"] = [{"sku": sku} for sku in skus]
            event = {"op": "u", "before": old if op == "m" else None, "after": row}
            if op == "d":
                event = {"op": "d", "before": key, "after": None}
            yield key, event | {"source": {"lsn": max(version, 0)}}


def stored(db, layout):
    has_items = db.value("SELECT to_regclass('items')")
    items = db.rows("SELECT parent, sku FROM items ORDER BY 2") if has_items else []
    notes = db.column("SELECT parent FROM notes") if layout.has_foreign_keys else []
    rows = db.rows("SELECT id, jsonb_strip_nulls(to_jsonb(t)) - 'id' - 'code' FROM t")
    assert {parent for parent, _ in items} <= dict(rows).keys()
    assert len(dict(rows)) == len(rows)
    return {
        key: (fields, [sku for parent, sku in items if parent == key], notes.count(key))
        for key, fields in rows
    }


def check_against_model(db, topic, layout, prepare):
    """Without a topic, events go through ingest()."""
    rng, model = random.Random(f"{SEED} {layout} {prepare} {topic is None}"), Model(layout)
    db.execute(layout.schema)
    db.execute(prepare)
    key = {"parent": "id"} | ({"code": "code"} if layout.has_foreign_keys else {})
    chain = [
        {"debezium": {"add": {"v": "source.lsn"}}},
        {"children": {"field": "items", "table": "items", "key": key}},
    ]
    options = {"follow_schema": True} | ({"version_column": "v"} if layout.has_versions else {})
    columns = {"processors": chain, "key_columns": ["id", "code"], "options": options}
    pipeline = create_pipeline(db, topic or "t", mode="upsert", enabled=bool(topic), **columns)

    events, total = random_events(rng, layout), []
    for _ in range(8 if topic else 15):
        keys, values = zip(*itertools.islice(events, rng.choice([1, 3, 20, 60])), strict=True)
        outcomes = [model.apply(value) for value in values]
        total += outcomes
        if topic:
            topic.produce(values, keys)
            pipeline.wait()
        counts = pipeline.counts() if topic else pipeline.ingest(values, keys)
        expected = tuple(
            map((total if topic else outcomes).count, ["written", "skipped", "rejected"])
        )
        sent = "\n".join(f"{v} {o}" for v, o in zip(values, outcomes, strict=True))
        errors = [letter["error"] for letter in pipeline.dead_letters()[-3:]]
        assert (counts, stored(db, layout)) == (expected, model.contents()), f"{errors}\n{sent}"

        if layout.has_foreign_keys:
            db.execute("INSERT INTO notes SELECT id, code FROM t")
            for order in model.orders.values():
                order.notes += 1


WRITERS = {
    "direct": "SELECT",
    "direct, turned off": """DO $$ BEGIN SET kafka_sink.direct_insert = off;
        EXECUTE format('ALTER DATABASE %I SET kafka_sink.direct_insert = off', current_database());
        END $$""",
    "sql": """CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER f AFTER INSERT ON t EXECUTE FUNCTION f()""",
}


@pytest.fixture(params=LAYOUTS, ids=str)
def layout(request):
    if request.param.collation:
        request.getfixturevalue("icu")
    return request.param


@pytest.mark.parametrize("writer", WRITERS)
def test_ingest_equals_the_model(db, no_broker, layout, writer):
    check_against_model(db, None, layout, WRITERS[writer])


def test_a_worker_equals_the_model(db, topic, layout):
    writer = random.Random(f"{SEED} {layout}").choice(list(WRITERS))
    check_against_model(db, topic, layout, WRITERS[writer])
