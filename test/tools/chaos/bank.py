"""A source database in which money moves, and the Debezium events that tell of it.

The pipeline "bank" applies them as whole transactions, in the schema of that name. The pipeline
"replica" applies them as they come, and repairs its tables from the source.
"""

from collections import deque
from random import Random
from typing import Any

from psycopg.types.json import Jsonb

from harness.data.connector_model import Change, Connector, Row, Sent
from harness.database import Database
from harness.servers.kafka import Kafka, Topic

TABLES = """
CREATE TABLE accounts (id int PRIMARY KEY, balance int, postings int DEFAULT 0);
CREATE TABLE postings (id int PRIMARY KEY, transaction int, account int, amount int);
"""

# No event would undo damage to the accounts above the active ones.
ACCOUNTS = 300
ACTIVE_ACCOUNTS = 20

_PARTITIONS = 2
_VISITOR = {"id": 0, "balance": 0, "postings": 0}

_APPLY = """
WITH closed AS (DELETE FROM accounts WHERE id = ANY (%(closed)s::int[])),
posted AS (
    INSERT INTO postings SELECT * FROM jsonb_populate_recordset(NULL::postings, %(postings)s))
INSERT INTO accounts SELECT * FROM jsonb_populate_recordset(NULL::accounts, %(accounts)s)
ON CONFLICT (id) DO UPDATE SET balance = excluded.balance, postings = excluded.postings
"""


class _ReplicatingKafka(Kafka):
    """Each partition has a replica on the first broker, so that none needs an unclean election."""

    def create_topic(self, name: str, partitions: int = 1) -> Topic:
        replicas = [[1, 2], [3, 1]][:partitions]
        return super().create_topic(name, partitions, replica_assignment=replicas)


class Bank:
    def __init__(self, source: Database, kafka: Kafka, is_cluster: bool, seed: int) -> None:
        kafka = (_ReplicatingKafka if is_cluster else Kafka)(kafka.address)
        self.connector = Connector(kafka, ["accounts", "postings"], _PARTITIONS)
        self.source = source
        self._session = source.session()
        self._random = Random(seed)
        self._accounts: dict[int, Row] = {}
        self._postings = 0
        self._restarts: deque[None] = deque()
        source.execute(TABLES)

    @property
    def topics(self) -> list[Topic]:
        return list(self.connector.topics.values())

    def restart_connector(self) -> None:
        self._restarts.append(None)

    def next_messages(self) -> list[tuple[Topic, int, Any, Any]]:
        """Commits a transaction. Returns what to send: topic, partition, key and value."""
        changes = self._transfers() if self._accounts else self._open_accounts()
        self._apply(changes)
        messages = self.connector.commit(changes)
        if self._restarts:
            self._restarts.pop()
            messages += self._repeats()
        return [(self.connector.topics[m.table], m.partition, m.key, m.value) for m in messages]

    def _repeats(self) -> list[Sent]:
        """From an earlier transaction, which may have been sent in part."""
        transactions = self.connector.transactions
        number = max(1, len(transactions) - self._random.randrange(20))
        done = self._random.randrange(len(transactions[number - 1]))
        return list(self.connector.stream((number, done)))

    def _open_accounts(self) -> list[Change]:
        self._accounts = {n: _VISITOR | {"id": n} for n in range(1, ACCOUNTS + 1)}
        return [Change("accounts", None, row) for row in self._accounts.values()]

    def _transfers(self) -> list[Change]:
        """Now and then more than a small batch holds."""
        number, changes = len(self.connector.transactions) + 1, []
        for _ in range(30 if number % 200 == 0 else 1):
            amount = self._random.randint(1, 100)
            changes += [*self._post(number, -amount), *self._post(number, amount)]
        if number % 5 == 0:
            rows = (None, _VISITOR) if number % 10 else (_VISITOR, None)
            changes.append(Change("accounts", *rows))
        return changes

    def _post(self, transaction: int, amount: int) -> list[Change]:
        key = self._random.randint(1, ACTIVE_ACCOUNTS)
        old = self._accounts[key]
        new = old | {"balance": old["balance"] + amount, "postings": old["postings"] + 1}
        self._accounts[key] = new
        self._postings += 1
        row = {"id": self._postings, "transaction": transaction, "account": key, "amount": amount}
        return [Change("accounts", old, new), Change("postings", None, row)]

    def _apply(self, changes: list[Change]) -> None:
        accounts = {c.key["id"]: c.after for c in changes if c.table == "accounts"}
        parameters = {
            "closed": [key for key, row in accounts.items() if row is None],
            "accounts": Jsonb([row for row in accounts.values() if row]),
            "postings": Jsonb([c.after for c in changes if c.table == "postings"]),
        }
        self._session.execute(_APPLY, parameters)
