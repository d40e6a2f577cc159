import base64
import json
import random
import re
import textwrap

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat

from istok.rag.formats.dispatch import needs_isolation, read_file

RSA = rsa.generate_private_key(65537, 1024)
NOISE = base64.b64encode(random.Random(1).randbytes(96)).decode()


def pem(key, form, password=None):
    lock = serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
    return key.private_bytes(Encoding.PEM, form, lock).decode()


def armoured(body):
    return f"-----BEGIN RSA PRIVATE KEY-----\n{body}\n-----END RSA PRIVATE KEY-----"


KEY = pem(RSA, PrivateFormat.PKCS8)
KEYS = {
    "rsa": pem(RSA, PrivateFormat.TraditionalOpenSSL),
    "locked rsa": pem(RSA, PrivateFormat.TraditionalOpenSSL, b"secret"),
    "locked pkcs8": pem(RSA, PrivateFormat.PKCS8, b"secret"),
    "ec": pem(ec.generate_private_key(ec.SECP256R1()), PrivateFormat.TraditionalOpenSSL),
    "ed25519": pem(ed25519.Ed25519PrivateKey.generate(), PrivateFormat.PKCS8),
    "openssh": pem(ed25519.Ed25519PrivateKey.generate(), PrivateFormat.OpenSSH),
    "putty": f"PuTTY-User-Key-File-3: ssh-ed25519\nPrivate-Lines: 1\n{NOISE[:48]}\nPrivate-MAC: 00",
    "pgp": f"-----BEGIN PGP PRIVATE KEY BLOCK-----\n\n{NOISE}\n-----END PGP PRIVATE KEY BLOCK-----",
    "json": json.dumps({"private_key": KEY}),
    "json with escaped slashes": json.dumps({"private_key": KEY}).replace("/", "\\/"),
    "yaml": "key: |\n" + textwrap.indent(KEY, "  "),
    "quotation": textwrap.indent(KEY, "> "),
    "added in a diff": textwrap.indent(KEY, "+"),
    "removed in a diff": textwrap.indent(KEY, "-"),
    "log": textwrap.indent(KEY, "2024-01-10 12:00:01 INFO "),
    "shell": "\n".join(f'echo "{line}" >> key' for line in KEY.splitlines()),
    "java": " +\n".join(f'"{line}\\n"' for line in KEY.split("\n")),
    "one line": KEY.replace("\n", " "),
    "after a mention": f"It starts with -----BEGIN PRIVATE KEY----- like so:\n{KEY}",
}


def leaked(key, reading):
    """The stretches of the key's base64 that are in the reading."""
    stored = "\n".join(f"{chunk.heading}\n{chunk.text}" for chunk in reading.chunks).replace("\\/", "/")
    lines = re.findall(r"[A-Za-z0-9+/]{24,}", key.replace("\\n", "\n").replace("\\/", "/"))
    assert lines
    return [line[at : at + 8] for line in lines for at in range(len(line) - 7) if line[at : at + 8] in stored]


@pytest.mark.parametrize("form", KEYS)
@pytest.mark.parametrize("name", ["notes.txt", "notes.md", "notes.py", "notes.yaml", "notes.csv"])
def test_a_key_stays_out_and_the_rest_of_the_file_keeps_its_lines(form, name):
    text = f"Access to staging\n\n{KEYS[form]}\n\nThe port is 5433"
    reading = read_file(name, text.encode())
    assert not leaked(KEYS[form], reading)
    last = reading.chunks[-1]
    assert "Access to staging" in reading.chunks[0].text and last.text.endswith("The port is 5433")
    assert last.places[-1] == f"L{len(text.splitlines())}"


@pytest.mark.parametrize(
    "pasted",
    [
        [KEY],
        [[KEY[:300], {"type": "bot_command", "text": KEY[300:310]}, KEY[310:]]],
        [KEY[:483], KEY[483:]],
        [KEY[:483]],
    ],
    ids=["whole", "in entities", "in two messages", "cut short"],
)
def test_a_key_pasted_into_a_chat_costs_no_other_message(pasted):
    texts = ["Which port?", *pasted, "Please restart staging", "It is 5433"]
    messages = [
        {"id": n, "date": "2024-01-10T12:00", "from": "user1", "text": t} for n, t in enumerate(texts)
    ]
    reading = read_file("result.json", json.dumps({"messages": messages}, indent=1).encode())
    assert not leaked(KEY, reading)
    stored = "\n".join(chunk.text for chunk in reading.chunks)
    assert all(text in stored for text in ("Which port?", "Please restart staging", "It is 5433"))


def test_a_key_stays_out_of_a_cell_that_is_cut_between_chunks():
    key = pem(rsa.generate_private_key(65537, 2048), PrivateFormat.PKCS8)
    page = f"<table><tr><th>host<th>key<tr><td>db1<td>{key}<tr><td>db2<td>none</table>"
    reading = read_file("hosts.html", page.encode())
    assert not leaked(key, reading) and reading.chunks[-1].text.endswith("db2 | none")


def test_a_key_stays_out_of_a_page():
    reading = read_file("access.html", f"<p>The port is 5433</p><pre>{KEY}</pre>".encode())
    assert not leaked(KEY, reading) and "5433" in reading.chunks[0].text


@pytest.mark.parametrize(
    "form", ["rsa", "locked rsa", "locked pkcs8", "ec", "ed25519", "openssh", "putty", "pgp"]
)
def test_a_file_that_is_only_a_key_is_skipped(form):
    reading = read_file("deploy", KEYS[form].encode())
    assert (reading.skipped, reading.chunks) == ("private key", ())


def test_a_key_is_found_in_any_encoding_and_format():
    assert read_file("key", KEY.encode("utf-16")).skipped == "private key"
    assert read_file("key.html", f"<pre>{KEY}</pre>".encode()).skipped == "private key"


@pytest.mark.parametrize(
    "text",
    [
        'if text.startswith("-----BEGIN OPENSSH PRIVATE KEY-----"):\n    return load_the_key(text)',
        armoured("<paste your key here>"),
        armoured("X" * 64),
        armoured("MIIEpAIBAAKCAQEA..."),
        armoured("MIIEpAIBAAKCAQEAEXAMPLE" + NOISE),
        armoured(
            "Put the contents of the file that you have downloaded from the console between these lines"
        ),
        RSA.public_key().public_bytes(Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode(),
    ],
    ids=["mention", "placeholder", "crosses", "shortened", "example", "words", "public key"],
)
def test_a_mention_or_placeholder_is_indexed(text):
    assert "\n".join(chunk.text for chunk in read_file("guide.md", text.encode()).chunks) == text.strip()


@pytest.mark.parametrize(
    ("name", "data", "reason"),
    [
        *((f"a.{suffix}", b" \r\n\n", "empty") for suffix in ("txt", "md", "py", "json", "csv", "ipynb")),
        ("a.pdf", b"", "empty"),
        ("a.txt", bytes(range(256)), "binary"),
        ("report", b"%PDF-1.4\n1 0 obj", "binary"),
        ("book.DJVU", b"PK\x03\x04\x00\x00", "unsupported format"),
    ],
)
def test_a_skip_has_its_reason(name, data, reason):
    assert read_file(name, data).skipped == reason


def test_native_parsers_are_isolated():
    names = ["a.PDF", "a.docx", "a.py", "a.md", "a.csv", "README"]
    assert [name for name in names if needs_isolation(name)] == ["a.PDF", "a.docx", "a.py"]
