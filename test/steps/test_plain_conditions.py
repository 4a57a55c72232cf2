"""A condition that is evaluated without a query gives what the query would."""

from random import Random

import pytest

from harness.explaining import statements_of
from harness.pipeline import create_pipeline

pytestmark = pytest.mark.usefixtures("no_broker")

# The planner may put the parts of a condition in any order, so one that can fail stands alone.
FALLIBLE = "(value ->> 'a')::numeric > 1"
PARTS = [
    "value ->> 'a' <> 'x'",
    "value ->> 'a' = value ->> 'b'",
    "value ->> 'b' IS NULL",
    "value ->> 'a' IN ('1.50', 'true', '[1, {\"k\": null}]')",
    "value ->> 'a' < 'é' COLLATE \"C\"",
    "value ->> 'b' ~ '^[0-9]'",
    f"CASE WHEN jsonb_typeof(value -> 'a') = 'number' THEN {FALLIBLE} END",
    "CASE value ->> 'a' WHEN 'x' THEN key IS NULL ELSE raw_key > '4' END",
    "value -> 'a' = '1.5'",
    "topic IS NULL",
]
VALUES = ['"x"', '"é"', '""', "1.50", "-0", "1e3", "true", "null", '[1,{"k":null}]', '{"b":1}']


def random_condition(random, depth=2):
    if depth == 0 or random.random() < 0.3:
        return random.choice(PARTS)
    form = random.choice(["({}) AND ({})", "({}) OR ({})", "NOT (({}) OR ({}))"])
    return form.format(random_condition(random, depth - 1), random_condition(random, depth - 1))


def random_message(random, number):
    fields = [f'"{name}": {random.choice(VALUES)}' for name in "ab" if random.random() < 0.8]
    return ("{" + ", ".join([f'"id": {number}', *fields]) + "}").encode()


def test_it_keeps_and_rejects_the_same_messages(db, table):
    random = Random(0)
    messages = [random_message(random, number) for number in range(60)]
    pipeline = create_pipeline(db, "topic", enabled=False)
    for condition in [FALLIBLE, *(random_condition(random) for _ in range(40))]:
        outcomes = []
        # The subquery is always true, and calls for a query.
        for where in (condition, f"({condition}) AND (SELECT true)"):
            pipeline.update(processors=[{"filter": {"where": where}}])
            pipeline.ingest(messages, [b"%d" % number for number in range(60)])
            errors = [(d["raw_value"], d["error"]) for d in pipeline.dead_letters()]
            outcomes.append((db.column("SELECT id FROM t ORDER BY id"), errors))
            db.execute("DELETE FROM t; DELETE FROM kafka_sink.dead_letter")
        assert outcomes[0] == outcomes[1], condition


@pytest.mark.parametrize(
    ("where", "is_plain"),
    [
        ("id <> 1 AND raw_value IS NOT NULL", True),
        ("mine(value ->> 'id')", True),
        ("id <> (SELECT 1)", False),
    ],
)
def test_only_a_subquery_takes_an_executor(db, table, where, is_plain):
    db.execute("CREATE FUNCTION mine(text) RETURNS bool IMMUTABLE RETURN $1 <> '1'")
    pipeline = create_pipeline(
        db, "topic", processors=[{"filter": {"where": where}}], enabled=False
    )
    with statements_of(db) as plans:
        assert pipeline.ingest([{"id": 1}, {"id": 2}]) == (1, 1, 0)

    # The query is also started once when it is compiled.
    assert sum("LATERAL" in plan for plan in plans) == (0 if is_plain else 2)
