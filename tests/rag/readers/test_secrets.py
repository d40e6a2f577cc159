import base64
import json
import re
import time
from pathlib import Path

import docx
import pytest

from istok.rag.base import close_bases, open_base
from istok.rag.formats.dispatch import read_file
from istok.rag.ingest.sync import ingest, sync
from istok.rag.limits import MAX_CHUNK_CHARS
from istok.rag.store.tables import chunks
from tests.support.office_files import saved
from tests.support.released import LAST_RELEASE, run_released

GITHUB = "ghp_" + "a1B2" * 9
GITLAB = "glpat-" + "x9Yz" * 5


def text_of(name, text):
    return "\n".join(chunk.text for chunk in read_file(name, text.encode()).chunks)


@pytest.mark.parametrize(
    ("name", "line", "secret"),
    [
        ("a.yaml", "db:\n  password: @@ # rotate it\n  port: 5432", "hunter"),
        ("a.yaml", "password: @@", "correct horse battery"),
        ("a.yaml", "password: '@@'", "!p@ss w0rd"),
        ("a.yaml", "password: ${DB_PASSWORD:@@}", "hunter"),
        ("a.yaml", "env:\n  - name: DB_PASSWORD\n    value: @@", "hunter"),
        ("a.yaml", "environment:\n  - POSTGRES_PASSWORD=@@", "postgres"),
        ("a.yaml", "url: postgres://postgres:@@@db:5432/postgres", "postgres"),
        ("a.yaml", "api_token: @@", "f3a9c81be07d"),
        ("a.json", '{"user": "app", "password": "@@", "clientSecret": "@@"}', "hunter"),
        ("a.properties", "spring.datasource.password=@@", "hunter"),
        ("a.xml", "<db><password>@@</password></db>", "hunter"),
        ("a.xml", '<add key="Password" value="@@"/>', "hunter"),
        ("a.py", 'SECRET_KEY = "@@"', "hunter"),
        ("a.py", 'import os\nword = os.getenv("DB_PASSWORD", "@@")', "hunter"),
        ("a.cs", 'var c = "Server=db;Password=@@;Database=shop";', "hunter"),
        ("a.sh", "PGPASSWORD=@@ psql -h db", "hunter"),
        ("a.sh", "mysql --password=@@ -h db", "hunter"),
        ("a.sql", "CREATE USER app WITH PASSWORD '@@';", "hunter"),
        ("a.md", "Use redis://:@@@cache:6379 for it.", "p@ss!w0rd"),
        ("a.md", "Open jdbc:mysql://db/shop?user=app&password=@@&ssl=true now.", "hunter"),
        ("a.md", "**Password:** `@@`", "hunter"),
        ("a.md", "The password is @@, as before.", "Tr0ub4dor"),
        ("a.md", "| Host | Password |\n|---|---|\n| db1 | @@ |", "hunter"),
        ("a.md", "Push with @@ today.", GITHUB),
        ("a.md", "Push with @@ today.", GITLAB),
        ("a.txt", "Логин: admin, пароль: @@, порт 5432", "ромашка"),
        ("a.txt", "Пароль от гостевого Wi-Fi: @@.", "12345678"),
        ("a.txt", "Пароль — @@ (до пятницы)", "Zima2024!"),
        ("a.txt", "Пароль: «@@»", "синий кит"),
        ("a.txt", "пароль от стенда: @@", "SuperSecret"),
        ("a.md", "The password is @@, as before.", "MyPassw0rd"),
        ("a.txt", "Password: @@", "Password1"),
        ("a.txt", "Пароль от тестовой базы — @@ (до весны)", "green-apple-river"),
        ("a.txt", "пароль для архива @@", "90417733"),
        ("a.py", 'smtp.login("robot", "@@")', "Rb7t!Smtp4"),
        ("a.py", 'get(url, auth=("robot", "@@"))', "Kx4Lm8Qz2w"),
        ("a.txt", "Строка подключения: Server=sql1;User Id=sa;Password=@@;Encrypt=true", "hunter"),
        ("a.txt", "зайди с паролем @@ и смени его", "Zima2024"),
        ("a.md", "Пароль по умолчанию: @@", "admin"),
        ("a.md", "## Пароль\n\n```\n@@\n```", "Xk29lmQp"),
        ("a.md", "Пароли стендов:\n- dev: @@\n- qa: @@", "Xk29lmQp"),
        ("a.md", "Учётка для отчётов: viewer / @@", "Zima2024"),
        ("a.md", "Токен бота @@ не пересылайте.", "Xk29lmQp77aa"),
        ("a.md", "Authorization: Bearer @@", "3f2a9c81-be07-4d1a-9c3e-5b7d2f8a6c10"),
        ("a.md", "|Host|Пароль (прод)|\n|-|-|\n|db1|`@@`|", "hunter"),
        ("a.sh", "mysql -u root -p@@ shop", "Xk29lmQp"),
        ("a.sh", "curl -u robot:@@ https://example.test", "Xk29lmQp"),
        ("a.sh", "sqlplus app/@@@orcl", "Xk29lmQp"),
        ("a.yaml", "password: >-\n  @@\nport: 5432", "hunter"),
        ("a.yaml", "args:\n  - --password\n  - @@", "Xk29lmQp"),
        ("a.yaml", "data:\n  smtp: @@\nkind: Secret\nmetadata:\n  name: mail", "cGxhaW4="),
        ("a.md", "Apply:\n```yaml\nkind: Secret\nstringData:\n  smtp: @@\n```", "plain"),
        ("a.yaml", "url: @@", base64.b64encode(b"amqp://worker:carrot@rabbit").decode()),
        ("a.json", '{"registry": "@@"}', base64.b64encode(b"robot:Xk29lmQp77").decode()),
        ("a.json", '{"password": @@}', "123456"),
        ("a.xml", "<name>db.password</name>\n<value>@@</value>", "hunter"),
        ("a.php", "<?php\ndefine( 'DB_PASSWORD', '@@' );", "hunter"),
        ("a.md", "л/п: ivanov / @@", "Leto2023"),
        ("a.md", "| Сервер | Юзер | Вход |\n|-|-|-|\n| 10.0.0.4 | root | @@ |", "kL92mxQ1"),
        ("a.ps1", "$s = ConvertTo-SecureString '@@' -AsPlainText -Force", "Winter2024"),
        ("a.py", 'DB_PASSWORD = (\n    "@@"\n)', 'say \\"when\\"'),
        ("a.py", 'print("ёж")\n"""Usage:\n\n    run --password @@\n"""', "hunter"),
        ("a.rb", "DB = { :password => '@@' } # it's local", "sequel"),
        ("a.yaml", "kind: Secret\nstringData:\n  hook: @@", "https://chat.example.test/hooks/Xk29lmQp77aa"),
        ("a.yaml", "kind: Secret\nstringData:\n  app.ini: |\n    host = db\n    salt = @@", "pepper"),
        ("a.yaml", "kind: Secret\nstringData: {smtp: @@, host: db}", "plain"),
        ("a.yaml", "postgresPassword: @@", "hunter"),
        ("a.json", '{"Redis": "cache:6379,password=@@,ssl=false"}', "Xk29lmQp"),
        ("a.yaml", "password: @@ #JWT2签名", "hunter"),
        ("a.yaml", "user: app #password: @@", "Zima2024"),
        ("a.yaml", "db_url: Server=db;Password=@@", "hunter"),
        ("a.md", "Пароль от db_host: @@", "Xk29lmQp"),
        ("a.go", 'var lines = []string{"ADMIN_PASSWORD=@@"}', "secret123"),
        ("a.java", 'class A { void f() { pool.setPassword("@@"); } }', "hunter"),
    ],
)
def test_the_value_is_masked_and_the_rest_of_the_line_stays(name, line, secret):
    reading = read_file(name, line.replace("@@", secret).encode())
    assert "\n".join(chunk.text for chunk in reading.chunks) == line.replace("@@", "***")
    assert reading.secrets
    assert secret == "postgres" or secret not in repr(reading)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "password = read_password(user)"),
        ("a.md", "password = read_password(user)"),
        ("a.py", "def login(password: str, api_key=None):\n    connect(password=password, secret=other)"),
        ("a.py", 'word = input("Password: ") or getpass("again")'),
        ("a.ts", "interface User { password: string; token: Base64String }"),
        ("a.md", "password: SecretStr\ntoken: OAuth2Token"),
        ("a.txt", "Секретный код: 1234"),
        ("a.txt", "Пароль: спросите у администратора. Пароль должен быть не короче 12 знаков."),
        ("a.md", "| password | string | The user's password |\n| name | string | Their name |"),
        ("a.md", "Use postgres://user:<password>@host or postgres://app:${PASSWORD}@db."),
        ("a.yaml", "password: ${DB_PASSWORD}\nsecretName: db-creds-2\npassword_min_length: 128"),
        ("a.yaml", "password: {{ .Values.password }}\npassword_file: /run/secrets/db\nuse_password: true"),
        ("a.md", "Renew the token: /v2/session/renew\nЗабыли пароль: it@example.test"),
        ("a.md", "Пароль хешируется Argon2id на сервере auth01, ключ ed25519, задача SEC-4410."),
        ("a.md", "Срок действия пароля: 180 дней. Password timeout: 15min. First pass: parsing."),
        ("a.conf", "proxy_pass backend01:8080;\nssl_certificate_key /etc/ssl/site2025.key;"),
        ("a.yaml", "imagePullSecret: regcred\nsecretKey: password\nreset-password: /users/reset"),
        ("a.md", "Пароль проверяет ldap01.example.test:636\n- [Урок](https://example.test/?v=Xk29lmQp)"),
        ("a.sh", "docker run -p 8080:80 -u 1000:1000 app:1.2\nmkdir -p build64"),
        ("a.py", 'rows = users.order_by("password", "username")\nFIELD_PASSWORD = "new_password"'),
        ("a.yaml", "kind: Secret\nstringData:\n  host: demo-db\n  url: jdbc:postgresql://db:5432/app"),
        ("a.yaml", f"kind: Secret\ndata:\n  broker: {base64.b64encode(b'kafka.infra:9092').decode()}"),
        ("a.yaml", "required:\n  - password\n  - email\ncolor: '#e6f6f3'\nuses: actions/checkout@v7"),
        ("a.py", 'url = reverse("admin:users_user_changelist")\nuser.set_password(data["password"])'),
        ("a.go", 'type User struct { Password string `json:"password"` }'),
        ("a.json", '{"password": "Enter your password", "max_tokens": 4096}'),
        ("a.md", "The secret key of the account.\n\n## `K8S_SECRET_KEY` {: #K8S_SECRET_KEY }"),
        ("a.md", 'See [MAIL_PASSWORD](#MAIL_PASSWORD) and <a href="#LDAP_PASSWORD">LDAP_PASSWORD</a>.'),
        (
            ".env.example",
            "R2_ACCESS_KEY=\nR2_SECRET_KEY=\nMAIL_PASSWORD=\nDEBUG=\nldap_password=\nldap_base=",
        ),
        ("a.md", "| Old key | New key |\n|-|-|\n| `DB_KEY` | `tlskey=<path>` (PostgreSQL) |"),
        ("a.conf", "ADMIN_PASSWORD={{ shop_admin_passwort }}"),
        ("a.sh", "adduser --disabled-password --disabled-login shop"),
        ("a.go", "const query = `SELECT\n  bot_password,\n  bot_icon_url\nFROM bots`"),
        ("a.yaml", "jwt:\n  tokenHeader: Authorization #JWT请求头\n  secret: ${JWT} #HS512-signed"),
        ("a.yaml", "redis:\n  password: # Redis连接密码（默认为空）\nldap:\n  password: #unset"),
        ("a.md", 'Send the API key.\n{\n  "hook_url": "HOOK_BASE5d1f7c2e-9b41-4a6f-8c3d-2e7b9a40f615"\n}'),
        ("a.json", '{"label.password": "Пароли не совпадают"}'),
    ],
)
def test_code_and_talk_about_passwords_stay(name, text):
    assert text_of(name, text) == text
    assert not read_file(name, text.encode()).secrets


CAPTIONS = {f"label.{key}": "Uložit změny" for key in "abcdefghijkl"} | {
    "label.password": "Heslo",
    "label.new-password": "Nové heslo",
    "PW": "Ngardmau",
    "root": "Корневой",
}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cs.json", json.dumps(CAPTIONS, indent=2, ensure_ascii=False)),
        ("cs.json", json.dumps(CAPTIONS, indent=2)),
        ("cs.yaml", "\n".join(f"{key}: {value}" for key, value in CAPTIONS.items())),
        ("cs.properties", "\n".join(f"{key}={value}" for key, value in CAPTIONS.items())),
    ],
    ids=["json", "escaped", "yaml", "properties"],
)
def test_a_translation_keeps_its_labels(name, text):
    assert not read_file(name, text.encode()).secrets


def test_a_password_among_labels_or_names_is_still_masked():
    labels = json.dumps(CAPTIONS | {"demo.password": "Zima2024"}, indent=2)
    people = json.dumps(
        [{"name": "Анна Орлова", "city": "Тверь", "password": "Ромашка"}] * 20, indent=2, ensure_ascii=False
    )

    assert read_file("cs.json", labels.encode()).secrets == {"Zima2024"}
    assert read_file("people.json", people.encode()).secrets == {"Ромашка"}


def test_tables_chats_and_office_files_are_masked_too():
    rows = "".join(f"db{number};word{'abc'[number % 3]};{number}\n" for number in range(200))
    table = text_of("a.csv", "Хост;Пароль;Порт\n" + rows)
    assert "db199 | *** | 199" in table
    assert "word" not in table
    message = {"id": 1, "date": "2024-01-10T12:01:00", "author": "Аня", "text": "пароль: qwerty"}
    assert text_of("a.jsonl", json.dumps(message)) == "2024-01-10 12:01 Аня: пароль: ***"
    document = docx.Document()
    document.add_heading("Пароль: Zima2024", 1)
    document.add_paragraph("Введите Zima2024 при входе.")
    reading = read_file("a.docx", saved(document))
    assert "Введите *** при входе." in reading.chunks[0].text
    assert "Zima2024" not in repr(reading)


def test_a_password_is_masked_in_the_sections_above_its_cue():
    document = docx.Document()
    document.add_heading("Moving off Vx7kq2Lm9z today", 1)
    document.add_paragraph("The old billing host still takes Vx7kq2Lm9z at night.")
    document.add_heading("Access", 1)
    document.add_paragraph("password: Vx7kq2Lm9z")

    read = read_file("a.docx", saved(document)).chunks

    assert "still takes *** at night" in read[0].text
    assert "Vx7kq2Lm9z" not in repr(list(read))


def test_a_password_is_masked_in_the_blocks_above_its_cue():
    filler = "The nightly export ran as usual.\n" * 65_000

    text = text_of("a.txt", f"We tried Vx7kq2Lm9z there.\n{filler}password: Vx7kq2Lm9z\n")

    assert text.startswith("We tried *** there.")
    assert "Vx7kq2Lm9z" not in text


@pytest.mark.parametrize(
    ("opening", "item", "closing"),
    [("", "---\n{}\n", ""), ("items:\n", "- {}\n", "kind: List\n")],
    ids=["documents", "list"],
)
def test_a_secret_that_spans_two_blocks_of_a_big_file_is_masked(monkeypatch, opening, item, closing):
    monkeypatch.setattr("istok.rag.readers.reading.BLOCK_CHARS", 100)
    monkeypatch.setattr("istok.rag.readers.secrets.MAX_PARSED_CHARS", 1000)
    secret = "data:\n  first: cGxhaW4=\n  second: cGxhaW4=\nkind: Secret\nmetadata:\n  name: mail"
    text = opening + item.format(secret.replace("\n", "\n  " if opening else "\n")) * 40 + closing

    read = text_of("a.yaml", text)

    assert "cGxhaW4" not in read
    assert read.count("second: ***") == 40


def test_the_maps_facts_keep_all_but_the_secret():
    compose = (
        "services:\n  api:\n    image: api\n    environment:\n"
        "      DB_PASSWORD: hunter\n      DB_URL: postgres://app:hunter@db/shop\n"
    )
    facts = read_file("docker-compose.yml", compose.encode()).facts
    values = {fact.name: fact.value for fact in facts if fact.name.startswith("DB_")}
    assert values == {"DB_PASSWORD": "***", "DB_URL": "postgres://app:***@db/shop"}
    assert [fact.name for fact in facts if fact.kind == "link"] == ["db"]
    assert "hunter" not in repr(facts)


def test_a_cut_between_a_name_and_its_value_hides_nothing():
    chunks = read_file("a.txt", ("пароль: 12345 " * 600).encode()).chunks
    assert len(chunks) > 3
    assert not any("12345" in chunk.text or len(chunk.text) > MAX_CHUNK_CHARS for chunk in chunks)


@pytest.mark.parametrize("piece", ["password", "password: ", "://a:", "eyJa", " | pass", 'pass="'])
def test_repetitive_text_takes_no_long_time(piece):
    started = time.process_time()
    read_file("a.txt", (piece * 1000).encode())
    assert time.process_time() - started < 2


def test_the_setting_turns_it_off(monkeypatch):
    monkeypatch.setenv("ISTOK_MASK_SECRETS", "false")
    assert text_of("a.yaml", "password: hunter") == "password: hunter"


def test_a_sync_cleans_a_base_that_the_last_release_made(no_encoders, write_files, tmp_path):
    folder = write_files({"app.yaml": "db:\n  password: hunterzebra\n", "notes.md": "Nothing to hide."})
    run_released("ingest", folder)

    def stored():
        return b"".join(path.read_bytes() for path in (tmp_path / "home").rglob("*") if path.is_file())

    assert b"hunterzebra" in stored()
    assert sync(open_base()).with_secrets == [(folder / "app.yaml").as_uri()]
    assert b"hunterzebra" not in stored()


def test_a_sync_restores_what_the_last_release_masked_wrongly(no_encoders, write_files):
    text = "Renew the token: /api/v1/session/renew2"
    run_released("ingest", write_files({"api.md": text}), release=LAST_RELEASE)

    def stored():
        with open_base().database.reading() as connection:
            return [row.text for row in connection.execute(chunks.select().where(chunks.c.current))]

    assert stored() == ["Renew the token: ***"]
    sync(open_base())
    assert stored() == [text]


def test_a_bare_reply_to_a_question_about_a_password_is_masked():
    texts = ["какой пароль от стенда?", "сейчас", "Zima2024", "стенд на db02.example.test"]
    messages = (json.dumps({"id": n, "author": "Аня", "text": text}) for n, text in enumerate(texts))
    assert text_of("a.jsonl", "\n".join(messages)).split("\n")[2:] == ["Аня: ***", f"Аня: {texts[3]}"]


def sample_files(name):
    """Each file of a sample begins with `@@@ name`, and its secrets stand in ⟦ ⟧."""
    parts = Path(__file__).with_name(name).read_text(encoding="utf-8").split("@@@ ")[1:]
    return [part.split("\n", 1) for part in parts]


def test_most_planted_passwords_are_masked_and_few_ordinary_lines_are_altered():
    masked = [
        secret not in text_of(name, re.sub("[⟦⟧]", "", text))
        for name, text in sample_files("planted_passwords.txt")
        for secret in re.findall("⟦(.*?)⟧", text)
    ]
    ordinary = "\n".join(text_of(*file) for file in sample_files("ordinary_lines.txt"))
    altered = ["***" in line for line in ordinary.split("\n") if len(line) > 14]
    assert sum(masked) >= 0.9 * len(masked) > 0
    assert sum(altered) <= 0.04 * len(altered)


def test_a_sync_follows_the_setting(no_encoders, write_files, monkeypatch):
    monkeypatch.setenv("ISTOK_MASK_SECRETS", "false")
    assert not ingest(open_base(), [str(write_files({"a.yaml": "password: hunter"}))]).with_secrets
    monkeypatch.delenv("ISTOK_MASK_SECRETS")
    close_bases()
    assert len(sync(open_base()).with_secrets) == 1
    assert sync(open_base()).unchanged == 1
