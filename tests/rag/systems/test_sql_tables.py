import pytest

from istok.rag.systems.schemas.sql import read_sql


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (
            "CREATE TABLE IF NOT EXISTS shop.orders (id serial, total numeric(10, 2), tags text[],"
            " key varchar(20), CONSTRAINT pk PRIMARY KEY (id), FOREIGN KEY (id) REFERENCES a(id));",
            [("orders", ("id", "total", "tags", "key"))],
        ),
        (
            "# it's MySQL\nINSERT INTO `a` VALUES ('it\\'s');\n"
            "CREATE TABLE `pets` (`id` INT(4), `check` INT, INDEX(id), KEY by_id (id)) engine=InnoDB;",
            [("pets", ("id", "check"))],
        ),
        (
            "CREATE TABLE [dbo].[Users] ([Id] int, [Full Name] nvarchar(max))\nGO\n"
            "ALTER TABLE [dbo].[Users] ADD Age int\nGO\nCREATE TABLE Roles (Id int)",
            [("Users", ("Id", "Full Name")), ("Users", ("Age",)), ("Roles", ("Id",))],
        ),
        (
            "CREATE TABLE vets (id INTEGER IDENTITY PRIMARY KEY, name VARCHAR_IGNORECASE(30));",
            [("vets", ("id", "name"))],
        ),
        (
            "CREATE TABLE hits ON CLUSTER main (day Date, url String) ENGINE = Log;",
            [("hits", ("day", "url"))],
        ),
        (
            "ALTER TABLE ONLY счета ADD COLUMN IF NOT EXISTS сумма int, DROP COLUMN a, ADD CHECK (1);",
            [("счета", ("сумма",))],
        ),
        (
            "-- CREATE TABLE a (x int);\nSELECT 'CREATE TABLE b (x int);';\n"
            "CREATE FUNCTION f() RETURNS TABLE (x int) AS $$ CREATE TABLE c (x int); $$ LANGUAGE sql;",
            [],
        ),
        ("CREATE TABLE a (x int);\nCOPY a FROM stdin;\nO'Brien\n\\.\n", [("a", ("x",))]),
        ("CREATE TABLE", []),
    ],
    ids=["postgres", "mysql", "sql server", "hsqldb", "clickhouse", "alter", "no tables", "dump", "cut off"],
)
def test_tables_and_their_columns_are_found_in_any_dialect(script, expected):
    assert [(fact.name, fact.members) for fact in read_sql(script)[1]] == expected


def test_lines_are_counted_from_where_the_script_stands_in_its_file():
    [table] = read_sql("/* a\x0c\nnote */\nCREATE TABLE a (\n  x int\n);", 10)[1]
    assert (table.line, table.lines) == (12, (12, 14))
