"""What each processor costs on an order event, by step_status."""

from dataclasses import replace
from statistics import median
from typing import Any

from bench import orders
from bench.contenders import load, remove
from bench.dataset import Dataset
from bench.report import table
from bench.studies import target
from harness.database import Database
from harness.servers.kafka import Topic

_COMMON = [
    {"block_list": {"fields": ["debug"]}},
    {"rename": {"fields": {"value.status": "state"}}},
    {"flatten": {}},
    {"add_fields": {"fields": {"source": {"constant": "shop"}, "topic": "topic"}}},
    {"add_kafka_meta": {}},
]

# In an order in which each still finds its fields.
_OTHERS = [
    {"filter": {"where": "value ->> 'status' <> 'cancelled'"}},
    {"drop_nulls": {}},
    {"snake_case": {}},
    {"rename_regex": {"rules": [{"match": "value\\.debug\\..*", "pattern": "_", "replace": "-"}]}},
    {"mask": {"fields": ["shipping.city"]}},
    {"hash": {"fields": ["customer.email"]}},
    {"cast": {"fields": {"total": "string"}}},
    {"convert_timestamp": {"field": "placed_at", "to": "ms"}},
    {"value_to_key": {"fields": ["order_id"]}},
    {"add_headers": {"headers": {"status": "value.status"}}},
    {"drop_headers": {"names": ["status"]}},
    {"add_id": {"strategy": "uuid_v7"}},
    {"route": {"by": "value.currency", "tables": {"EUR": "t"}}},
    {"hoist": {"field": "order"}},
    {"extract": {"field": "order"}},
    {"allow_list": {"fields": ["order_id", "item", "total"]}},
    {"select_fields": {"fields": {"*": "value", "lines": {"constant": [1]}}}},
    {"explode": {"field": "lines"}},
    {"sql": {"query": "SELECT value -> 'order_id' AS order_id"}},
    {"dedupe": {"by": ["value.order_id"], "ttl": 60}},
]

# The reader alone: parse_json on the whole message, less parse_json on next to nothing.
_READING = [
    {"add_fields": {"fields": {"order_id": "kafka_offset", "nothing": {"constant": "0"}}}},
    {"parse_json": {"fields": ["value"]}},
    {"parse_json": {"fields": ["nothing"]}},
]


# The table takes only order_id, since writing is not what is measured.
_ONE_COLUMN = {"unknown_fields": "ignore"}


def _costs(db: Database, topic: Topic, chain: list[Any], **columns: Any) -> list[float]:
    query = "SELECT 1e9 * extract(epoch FROM total_time)::float8 / calls"
    rounds = []
    for _ in range(3):
        with target(db, "order_id bigint"):
            _, pipeline = load(db, topic, processors=chain, options=_ONE_COLUMN, **columns)
            rounds.append(db.column(f"{query} FROM kafka_sink.step_status ORDER BY step"))
            remove(pipeline)
    return [median(costs) for costs in zip(*rounds, strict=True)]


def steps(db: Database, events: Dataset) -> str:
    many = replace(events, count=events.count // 4).topic(orders.event)
    few = replace(events, count=events.count // 40).topic(orders.event)
    changes = replace(events, count=events.count // 4).topic(orders.change_event)
    _, whole, nothing = _costs(db, many, _READING, value_format="text")
    common = _costs(db, many, _COMMON)
    costs = [*common, *_costs(db, few, _OTHERS), *_costs(db, changes, [{"debezium": {}}]), whole]
    names = [*(next(iter(step)) for step in _COMMON + _OTHERS), "debezium", "parse_json"]

    rows = [[name, f"{cost:.0f}"] for name, cost in zip(names, costs, strict=True)]
    rows += [["reading the JSON", f"{whole - nothing:.0f}"]]
    rows += [["the first five, to that", f"{sum(common) / (whole - nothing):.2f}"]]
    return table("steps: ns a message", ["", ""], rows)
