"""Everyday changes to a source that its events do not tell, or not in full."""

from dataclasses import dataclass

ROWS = 200


@dataclass(frozen=True)
class Migration:
    """Each has a table of its name, which {t} stands for, with the columns id, note and n."""

    name: str
    # None where that database has no such thing.
    postgres: str | None
    mysql: str | None = "the same"
    # Beyond the table and its rows.
    setup: str = ""

    def statements(self, product: str) -> str | None:
        is_own = product != "PostgreSQL" and self.mysql != "the same"
        statements = self.mysql if is_own else self.postgres
        return statements and statements.format(t=self.name)

    def creation(self) -> str:
        rows = ", ".join(f"({n}, 'note {n}', {n})" for n in range(1, ROWS + 1))
        return f"""CREATE TABLE {self.name} (id int PRIMARY KEY, note varchar(20), n int);
            INSERT INTO {self.name} VALUES {rows}; {self.setup.format(t=self.name)}"""


_TOUCH = "; UPDATE {t} SET n = 0 WHERE id = 1"

# Its events are deleted from Kafka while the pipeline is paused.
EXPIRED = Migration("expired", "DELETE FROM {t} WHERE id > 119")

PARTITION = "parted_leaf"

MIGRATIONS = [
    Migration("column_renamed", "ALTER TABLE {t} RENAME COLUMN note TO remark" + _TOUCH),
    Migration("key_renamed", "ALTER TABLE {t} RENAME COLUMN id TO code; UPDATE {t} SET n = 0"),
    Migration("renamed", "ALTER TABLE {t} RENAME TO {t}_to; UPDATE {t}_to SET n = 0 WHERE id = 1"),
    Migration(
        "swapped",
        """CREATE TABLE {t}_new (id int PRIMARY KEY, note varchar(20), n int);
        INSERT INTO {t}_new SELECT id, upper(note), n FROM {t};
        DROP TABLE {t}; ALTER TABLE {t}_new RENAME TO {t}"""
        + _TOUCH,
    ),
    Migration(
        "made_again",
        """DROP TABLE {t}; CREATE TABLE {t} (id int PRIMARY KEY, note varchar(20), n int);
        INSERT INTO {t} VALUES (1, 'again', 1)""",
    ),
    Migration(
        "added_now",
        "ALTER TABLE {t} ADD made timestamp(0) DEFAULT now()" + _TOUCH,
        "ALTER TABLE {t} ADD made datetime DEFAULT now()" + _TOUCH,
    ),
    Migration(
        "added_not_null",
        "ALTER TABLE {t} ADD m int NOT NULL DEFAULT 7; ALTER TABLE {t} ALTER m DROP DEFAULT"
        + _TOUCH,
        "ALTER TABLE {t} ADD m int NOT NULL" + _TOUCH,
    ),
    Migration(
        "added_again",
        "ALTER TABLE {t} DROP note; ALTER TABLE {t} ADD note varchar(20)" + _TOUCH,
    ),
    Migration("last_added_again", "ALTER TABLE {t} DROP n; ALTER TABLE {t} ADD n int" + _TOUCH),
    Migration(
        "retyped",
        "ALTER TABLE {t} ALTER n TYPE varchar(9) USING 'n' || n;"
        " UPDATE {t} SET n = 'x' WHERE id = 1",
        "ALTER TABLE {t} MODIFY n varchar(9); UPDATE {t} SET n = 'x' WHERE id = 1",
    ),
    Migration("truncated", "TRUNCATE {t}; INSERT INTO {t} VALUES (1, 'only', 1)"),
    Migration("emptied", "TRUNCATE {t}; INSERT INTO {t} VALUES (1000, 'new', 1)"),
    Migration("left_empty", "TRUNCATE {t}"),
    Migration("surrounded", "TRUNCATE {t}; INSERT INTO {t} VALUES (-1, 'a', 1), (1000, 'z', 1)"),
    Migration(
        "cascaded",
        "DELETE FROM {t} WHERE id < 9; UPDATE {t} SET id = 1000 WHERE id = 9",
        setup="""CREATE TABLE {t}_child (id int PRIMARY KEY, parent int,
            FOREIGN KEY (parent) REFERENCES {t} (id) ON DELETE CASCADE ON UPDATE CASCADE);
            INSERT INTO {t}_child SELECT id, id FROM {t}""",
    ),
    Migration(
        "null_for_default",
        "ALTER TABLE {t} ALTER n SET DEFAULT 5; INSERT INTO {t} VALUES (0, 'null', NULL)",
    ),
    Migration(
        "nulled",
        "UPDATE {t} SET n = NULL WHERE id = 100",
        setup="ALTER TABLE {t} ALTER n SET DEFAULT 5",
    ),
    Migration(
        "other_identity",
        """ALTER TABLE {t} ALTER note SET NOT NULL; CREATE UNIQUE INDEX {t}_note ON {t} (note);
        ALTER TABLE {t} REPLICA IDENTITY USING INDEX {t}_note; DELETE FROM {t} WHERE id = 7""",
        None,
        setup="INSERT INTO {t} VALUES (0, 'zero', 0)",
    ),
    Migration(
        "joined",
        """CREATE UNLOGGED TABLE {t}_late (LIKE {t} INCLUDING ALL); INSERT INTO {t}_late TABLE {t};
        ALTER TABLE {t}_late SET LOGGED; UPDATE {t}_late SET n = 0 WHERE id = 1""",
        """CREATE TABLE {t}_late LIKE {t}; SET sql_log_bin = 0;
        INSERT INTO {t}_late SELECT * FROM {t};
        SET sql_log_bin = 1; UPDATE {t}_late SET n = 0 WHERE id = 1""",
    ),
    Migration(
        "parted",
        "UPDATE {t}_root SET n = 0 WHERE id = 1",
        None,
        setup="""CREATE TABLE {t}_root (LIKE {t} INCLUDING ALL) PARTITION BY RANGE (id);
            CREATE TABLE {t}_leaf PARTITION OF {t}_root DEFAULT; INSERT INTO {t}_root TABLE {t}""",
    ),
    Migration(
        "priced",
        "ALTER TABLE {t} ADD price numeric(6,2); UPDATE {t} SET price = 4.99 WHERE id = 1",
    ),
    Migration(
        "repriced",
        "UPDATE {t} SET price = 4.99 WHERE id = 1",
        setup="ALTER TABLE {t} ADD price numeric(6,2); UPDATE {t} SET price = 1.25",
    ),
]
