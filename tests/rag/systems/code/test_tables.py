# The samples are code in other languages, which is clearer unwrapped.
# ruff: noqa: E501
import pytest

from tests.support.code_facts import facts_of


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.py",
            """
            op.create_table("carts", sa.Column("id"), sa.Column("user"), sa.UniqueConstraint("user"))
            op.add_column("carts", sa.Column("note"))
            def downgrade():
                op.create_table("old", sa.Column("id"))
            """,
        ),
        (
            "a.py",
            """
            migrations.CreateModel(name="Cart", fields=[("id", F()), ("user", F())], options={"db_table": "carts"})
            migrations.AddField(model_name="carts", name="note", field=F())
            """,
        ),
        (
            "knex.js",
            """
            knex.schema.createTable("carts", (t) => { t.increments(); t.text("user").references("u"); t.index("i"); })
              .alterTable("carts", (t) => { t.text("note"); t.dropColumn("old"); });
            """,
        ),
        (
            "sequelize.js",
            """
            query.createTable("carts", { id: { type: INTEGER }, user: STRING }, { charset: "utf8" });
            query.addColumn("carts", "note", { type: STRING });
            """,
        ),
        (
            "typeorm.ts",
            """
            runner.createTable(new Table({ name: "carts", columns: [{ name: "id" }, { name: "user" }] }), true);
            runner.addColumn("carts", new TableColumn({ name: "note" }));
            """,
        ),
        (
            "A.cs",
            """
            migrationBuilder.CreateTable(name: "carts", columns: t => new { id = t.Column<int>().Annotation("a"), user = t.Column<int>() });
            migrationBuilder.AddColumn<string>(name: "note", table: "carts");
            """,
        ),
        (
            "a.php",
            """
            <?php Schema::create('carts', function (Blueprint $t) { $t->id(); $t->string('user')->unique(); });
            Schema::table('carts', fn ($t) => $t->text('note'));
            """,
        ),
        (
            "a.go",
            "package a; const s = `CREATE TABLE carts (id int, user text);\nALTER TABLE carts ADD note text`",
        ),
        (
            "A.java",
            'class A { String s = "CREATE TABLE carts (id int, " + "user text); " +\n"ALTER TABLE carts ADD note text"; }',
        ),
    ],
)
def test_a_table_is_created_and_then_gains_a_column(name, text):
    found = [(fact.name, fact.line, fact.value, fact.members) for fact in facts_of("table", name, text)]
    assert found == [("carts", 1, "", ("id", "user")), ("carts", 2, "alter", ("note",))]


def test_a_message_about_a_table_is_no_table():
    assert facts_of("table", "a.py", 'log("cannot create table carts")\nlog("Create table failed")') == []
