"""One cluster and one broker serve the whole run; each test has its own database and topics."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import psycopg
import pytest

from harness.data.numbered import create_table
from harness.database import Database
from harness.install.build import build_for_tests
from harness.install.installation import Installation, private_installation
from harness.install.releases import released_installation
from harness.servers.broker import Broker, running_broker
from harness.servers.kafka import Kafka, Topic
from harness.servers.postgres import Postgres, running_postgres
from harness.servers.secure import SecureBroker, secure_broker
from harness.servers.server_log import signs_of_trouble
from harness.system import unused_address

# However pytest was started: a server that restarts with a test's pipeline must not ask the cloud.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--drills", action="store_true", help="also run the tests marked drill")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", 'drill: too slow for "make test"; "make drills" runs it')


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not config.getoption("--drills"):
        drills = [item for item in items if item.get_closest_marker("drill")]
        config.hook.pytest_deselected(items=drills)
        items[:] = [item for item in items if item not in drills]


@pytest.fixture(scope="session")
def installation() -> Iterator[Installation]:
    release = os.environ.get("TEST_RELEASE")
    with (
        released_installation(release)
        if release
        else private_installation(build_for_tests()) as installation
    ):
        yield installation


@pytest.fixture(scope="session")
def shared_postgres(installation: Installation) -> Iterator[Postgres]:
    with running_postgres(installation) as postgres:
        postgres.keep_template()
        yield postgres


@pytest.fixture(scope="session")
def shared_broker() -> Iterator[Broker]:
    with running_broker() as broker:
        yield broker


@pytest.fixture(scope="session")
def shared_kafka(request: pytest.FixtureRequest) -> Iterator[Kafka]:
    if address := os.environ.get("TEST_KAFKA_BROKERS"):
        kafka = Kafka(address)
        yield kafka
        kafka.delete_own_topics()
    else:
        yield request.getfixturevalue("shared_broker")


@pytest.fixture(scope="module")
def secure() -> Iterator[SecureBroker]:
    with secure_broker() as secure:
        yield secure


@pytest.fixture
def postgres(shared_postgres: Postgres, request: pytest.FixtureRequest) -> Iterator[Postgres]:
    """The cluster, which a test may stop or restart. A crash or a leak in its log is a failure."""
    shared_postgres.restore()
    start = shared_postgres.log_position()
    yield shared_postgres

    log = shared_postgres.log(since=start)
    print(log[-20_000:])
    kills = request.node.get_closest_marker("kills_a_backend")
    if kills and "excuses" in kills.kwargs:
        log = log.replace(kills.kwargs["excuses"], "")
    if trouble := signs_of_trouble(log, allow_kill=kills is not None):
        pytest.fail("the server's log shows:\n" + "\n".join(trouble[:20]), pytrace=False)


@pytest.fixture
def new_database(postgres: Postgres) -> Iterator[Callable[..., Database]]:
    """Postgres.create_database, for databases that go at the end of the test."""
    with ExitStack() as cleanup:

        def create(*arguments: Any, **options: Any) -> Database:
            database = postgres.create_database(*arguments, **options)
            cleanup.callback(postgres.drop_database, database)
            # An open transaction would hold up a worker, and with it the shutdown or the drop.
            cleanup.callback(postgres.restore)
            cleanup.callback(database.close)
            return database

        yield create


@pytest.fixture
def db(new_database: Callable[..., Database]) -> Database:
    """A superuser's session in a new database that has the extension."""
    return new_database()


@pytest.fixture
def kafka(shared_kafka: Kafka, db: Database) -> Kafka:
    """A running Kafka, known in db as the server "kafka"."""
    # Only now is it certain that nothing reads the last test's topics.
    shared_kafka.delete_own_topics()
    db.create_server(shared_kafka.address)
    return shared_kafka


@pytest.fixture
def broker(shared_broker: Broker, db: Database) -> Iterator[Broker]:
    """Instead of kafka, for a test that stops or restarts it."""
    db.create_server(shared_broker.address)
    yield shared_broker
    shared_broker.restore()


@pytest.fixture
def librdkafka(db: Database) -> tuple[int, ...]:
    """The version of the library that the server has loaded, which only a refusal tells."""
    with pytest.raises(psycopg.DatabaseError, match="librdkafka") as refusal:
        db.create_server(unused_address(), name="refused", fetch_min_bytes="many")
    return tuple(map(int, re.search(r"(\d+)\.(\d+)\.(\d+)", str(refusal.value)).groups()))


@pytest.fixture
def no_broker(db: Database) -> None:
    """Instead of kafka: the server "kafka" is a port on which nothing listens."""
    db.create_server(unused_address())


@pytest.fixture
def icu(db: Database) -> None:
    """For a test that needs ICU's collations, which conda-forge's PostgreSQL 16 lacks."""
    if not db.value("SELECT count(*) FROM pg_collation WHERE collname = 'und-x-icu'"):
        pytest.skip("this PostgreSQL was built without ICU")


@pytest.fixture
def topic(kafka: Kafka) -> Topic:
    """An empty topic with one partition."""
    return kafka.create_topic()


@pytest.fixture
def table(db: Database) -> None:
    """The table t (id int, note text)."""
    create_table(db)
