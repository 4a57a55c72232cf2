"""What is loaded: messages, the chain that shapes them, and the rows that must result."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from random import Random
from typing import Any

# A message, and its finished row in COPY's text format.
Record = tuple[str, str]


@dataclass(frozen=True)
class Workload:
    name: str
    columns: str
    make_record: Callable[[Random, int], Record]
    # Columns of kafka_sink.pipeline.
    pipeline: dict[str, Any] = field(default_factory=dict)

    def records(self, count: int) -> Iterator[Record]:
        """The same ones in every run."""
        random = Random(0)
        return (self.make_record(random, number) for number in range(count))


_FIRST_ORDER = datetime(2025, 1, 1)
_CITIES = [("Lisbon", "PT"), ("Toronto", "CA"), ("São Paulo", "BR"), ("Melbourne", "AU")]
_STATUSES = ["created", "paid", "shipped", "delivered"]
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def _order(random: Random, number: int) -> Record:
    placed = _FIRST_ORDER + timedelta(milliseconds=37 * number)
    placed_at = placed.isoformat(timespec="milliseconds") + "Z"
    status = random.choice(_STATUSES)
    customer_id = random.randrange(1_000_000)
    customer = {"id": customer_id, "email": f"customer{customer_id}@example.com"}
    city, country = random.choice(_CITIES)
    item = {"sku": f"SKU-{random.randrange(100_000):05}", "quantity": random.randint(1, 9)}
    total = random.randrange(100, 100_000) / 100
    gift = random.random() < 0.1

    message = {
        "order_id": number,
        "placed_at": placed_at,
        "status": status,
        "customer": customer,
        "shipping": {"city": city, "country": country},
        "item": item,
        "total": total,
        "currency": "EUR",
        "gift": gift,
        "debug": {"trace_id": f"{random.getrandbits(128):032x}", "host": "checkout-07"},
    }
    row = [number, placed_at, status, *customer.values(), city, country, *item.values()]
    row += [total, "EUR", "t" if gift else "f"]
    return _to_json(message), "\t".join(map(str, row))


_ORDERS = Workload(
    name="orders",
    columns="""order_id bigint PRIMARY KEY, placed_at timestamptz, status text,
        customer_id bigint, customer_email text, shipping_city text, shipping_country text,
        item_sku text, item_quantity int, total numeric(12, 2), currency text, gift boolean""",
    make_record=_order,
    pipeline={"processors": [{"block_list": {"fields": ["debug"]}}, {"flatten": {}}]},
)

WORKLOADS = {workload.name: workload for workload in [_ORDERS]}
