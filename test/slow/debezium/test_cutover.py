"""doc/guides/cutover.md, with a real connector."""

import pytest

from debezium.postgres_source import running_postgres_source
from debezium.replica import PATIENCE, Recipe, running_replica
from harness.manual import check_examples, examples_of
from harness.servers.source import link_source
from harness.system import CHECKOUT
from harness.wait import wait_until

pytestmark = pytest.mark.timeout(PATIENCE)

SCHEMA = """
    CREATE TABLE users (id serial PRIMARY KEY, email text NOT NULL UNIQUE, about text);
    CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        buyer int REFERENCES users, total int DEFAULT 1 CHECK (total > 0));
    CREATE INDEX ON orders (buyer);
    CREATE TABLE empty (id serial PRIMARY KEY);
    INSERT INTO users (email, about)
    SELECT 'a', string_agg(md5(n::text), '') FROM generate_series(1, 999) n"""


@pytest.mark.parametrize("keeps_transactions", [False, True])
def test_the_guide_leads_to_a_database_that_can_take_over(
    installation, postgres, kafka, db, keeps_transactions
):
    recipe = Recipe(
        options={"history": True, "source": "source"}, keeps_transactions=keeps_transactions
    )
    with running_postgres_source(installation) as source:
        source.execute(SCHEMA)
        link_source(db, source.server, source.db)
        with running_replica(source, kafka, db, recipe):
            source.execute("UPDATE users SET email = 'b'")
            source.execute("INSERT INTO orders (buyer) SELECT 1 FROM generate_series(1, 5000)")
            source.execute("CHECKPOINT")
            # IF NOT EXISTS fails beside a transaction that is creating the same table.
            tables = "SELECT to_regclass('users'), to_regclass('orders'), to_regclass('empty')"
            wait_until(lambda: all(db.rows(tables)[0]), timeout=PATIENCE)

            page = (CHECKOUT / "doc/guides/cutover.md").read_text("utf-8")
            names = {"sql no-run": "sql", "'shop'": "'p'"}
            check_examples(postgres, db.name, examples_of(page, names))

        assert db.rows("SELECT * FROM kafka_sink.compare('p', 'source') WHERE NOT equal") == []
        assert db.rows("SELECT * FROM kafka_sink.missing_ddl('p', 'source')") == []
    assert db.rows("INSERT INTO orders (buyer) VALUES (1) RETURNING id, total") == [(5001, 1)]
    history = "SELECT email, length(about) FROM users_history ORDER BY history_id"
    assert db.rows(history) == [("a", 999 * 32), ("b", 999 * 32)]
