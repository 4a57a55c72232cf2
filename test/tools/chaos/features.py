"""Pipelines that use the features which keep state, and what each must have stored in the end."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

Message = dict[str, int]

# The rows that each query must give, and how many messages must have been skipped.
Outcome = tuple[dict[str, list[tuple]], int]

# The stream's bad rows have a note.
_COLUMNS = "key int, n int, note text CHECK (note IS NULL)"

# The one of row v that follow_schema has added for its message.
_ADDED_COLUMN = "(to_jsonb(v) ->> ('c' || n / 5000 % 50))::int"


@dataclass(frozen=True)
class Feature:
    """Its target has its name. The model gets the good messages, each partition's in order."""

    name: str
    schema: str
    columns: dict[str, Any]
    model: Callable[[Sequence[Message]], Outcome]
    # Version 1.1 cannot run it.
    is_new: bool = False


def _step_with_n(query: str) -> dict[str, Any]:
    return {"sql": {"query": query, "columns": {"n": "int"}}}


def _old_step_with_n(query: str) -> dict[str, Any]:
    """As version 1.1 needs it."""
    return {"sql": {"query": f"{query} FROM CAST(value ->> 'n' AS int) n"}}


def _first_of_each_ticket(messages: Sequence[Message]) -> Outcome:
    firsts: dict[tuple[int, int], Message] = {}
    for message in messages:
        firsts.setdefault((message["key"], message["n"] // 500), message)
    groups = defaultdict(list)
    for message in firsts.values():
        groups[message["n"] // 1000].append(message)
    totals = [
        (group, len(each), sum(m["n"] for m in each), len({m["key"] for m in each}))
        for group, each in sorted(groups.items())
    ]
    rows = sorted((message["n"],) for message in firsts.values())
    tables = {"SELECT n FROM tickets ORDER BY n": rows, "TABLE totals ORDER BY 1": totals}
    return tables, len(messages) - len(firsts)


def _without_stale(messages: Sequence[Message]) -> list[Message]:
    newest: dict[int, int] = {}
    applied = []
    for message in messages:
        version = message["n"] + message["n"] % 3 * 1000
        if version >= newest.get(message["key"], 0):
            newest[message["key"]] = version
            applied.append(message)
    return applied


def _newest_of_each_key(messages: Sequence[Message]) -> Outcome:
    applied = _without_stale(messages)
    newest = {message["key"]: message["n"] for message in applied}
    rows = [(key, n, n) for key, n in sorted(newest.items())]
    query = f"SELECT key, n, {_ADDED_COLUMN} FROM versions v ORDER BY key"
    return {query: rows}, len(messages) - len(applied)


def _every_version(messages: Sequence[Message]) -> Outcome:
    """Each ends just when the next begins, and the last is the table's row."""
    applied = _without_stale(messages)
    versions = f"""SELECT key, n, {_ADDED_COLUMN}, valid_from <= coalesce(valid_to, 'infinity')
        AND valid_to IS NOT DISTINCT FROM lead(valid_from) OVER by_key
        FROM chronicle_history v WINDOW by_key AS (PARTITION BY key ORDER BY history_id)
        ORDER BY key, history_id"""
    rows = [(m["key"], m["n"], m["n"], True) for m in sorted(applied, key=lambda m: m["key"])]
    # After a truncation a key's newest message may be read again, and then changes no value.
    rows = [row for row, _ in groupby(rows)]
    current = sorted({message["key"]: message["n"] for message in applied}.items())
    tables = {versions: rows, "SELECT key, n FROM chronicle ORDER BY key": current}
    return tables, len(messages) - len(applied)


def _last_children(messages: Sequence[Message]) -> Outcome:
    last = {message["key"]: message["n"] for message in messages}
    rows = [(key, n + item) for key, n in sorted(last.items()) for item in range(n % 4)]
    return {"SELECT parent, item FROM members ORDER BY 1, 2": rows}, 0


def _counts(messages: Sequence[Message]) -> Outcome:
    counts = sorted(Counter(message["key"] for message in messages).items())
    return {"SELECT key, writes FROM counters ORDER BY key": counts}, 0


_TOTALS = """SELECT n / 1000 AS thousand, count(*) AS tickets, sum(n) AS total,
    count(DISTINCT (value ->> 'key')::int) AS keys FROM messages GROUP BY 1"""

_VERSIONED = """SELECT value || jsonb_build_object('c' || n / 5000 % 50, n) AS "*",
    n + CASE WHEN value ? 'note' THEN 1000000000 ELSE n % 3 * 1000 END AS version"""

FEATURES = [
    Feature(
        "tickets",
        f"CREATE TABLE tickets ({_COLUMNS}, ticket text, at timestamptz) PARTITION BY RANGE (at)",
        {
            "workers": 2,
            "processors": [
                _step_with_n("""SELECT value AS "*",
                    timestamptz '2025-01-01Z' + n * interval '20 seconds' AS at,
                    concat(value -> 'key', '/', n / 500, value ->> 'note' || n) AS ticket"""),
                {"dedupe": {"by": ["value.ticket"], "ttl": "1 day"}},
                {"rollup": {"table": "totals", "query": _TOTALS}},
            ],
            "options": {"create_partitions": "1 day"},
        },
        _first_of_each_ticket,
        is_new=True,
    ),
    Feature(
        "versions",
        f"CREATE TABLE versions ({_COLUMNS}, version int, PRIMARY KEY (key))",
        {
            "workers": 2,
            "mode": "upsert",
            "processors": [_old_step_with_n(_VERSIONED)],
            "options": {"version_column": "version", "follow_schema": True},
        },
        _newest_of_each_key,
    ),
    Feature(
        "chronicle",
        f"CREATE TABLE chronicle ({_COLUMNS}, version int, PRIMARY KEY (key))",
        {
            "workers": 2,
            "mode": "upsert",
            "processors": [_step_with_n(_VERSIONED)],
            "options": {"version_column": "version", "follow_schema": True, "history": True},
        },
        _every_version,
        is_new=True,
    ),
    Feature(
        "families",
        f"""CREATE TABLE families ({_COLUMNS}, PRIMARY KEY (key));
        CREATE TABLE members (
            parent int REFERENCES families, item int, PRIMARY KEY (parent, item))""",
        {
            "mode": "upsert",
            "processors": [
                _old_step_with_n("""SELECT value AS "*",
                    (SELECT coalesce(jsonb_agg(jsonb_build_object('item', n + i)), '[]')
                    FROM generate_series(0, n % 4 - 1) i) AS items"""),
                {"children": {"field": "items", "table": "members", "key": {"parent": "key"}}},
            ],
        },
        _last_children,
    ),
    Feature(
        "counters",
        f"CREATE TABLE counters ({_COLUMNS}, writes int DEFAULT 1, PRIMARY KEY (key))",
        {
            "mode": "upsert",
            "options": {"update": {"writes": "target.writes + 1"}, "update_new_rows": False},
        },
        _counts,
    ),
]
