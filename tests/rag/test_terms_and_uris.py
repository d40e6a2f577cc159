import pytest
from hypothesis import given
from hypothesis import strategies as st

from istok.rag import uris
from istok.rag.text.terms import is_identifier, terms


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("секретного кода", "Секретный код"),
        ("deployed services", "deploying a service"),
        ("счёт", "счет"),
        ("канал", "каналы"),
        ("архив", "архиве"),
        ("за\u0301мок", "замок"),
        ("баи\u0306т", "байт"),
        ("ERR\\_4017", "ERR_4017"),
        ("APIs", "api"),
    ],
)
def test_forms_of_a_word_give_the_same_terms(one, other):
    assert terms(one) == terms(other) != []


@pytest.mark.parametrize(
    ("token", "expected"),
    [
        ("getUserName", ["getusername", "get", "user", "name"]),
        ("HTTPServer", ["httpserver", "http", "server"]),
        ("ERR_4017", ["err_4017", "err", "4017"]),
        ("ledger.add_refund", ["ledger.add_refund", "add_refund", "ledger", "add", "refund"]),
        ("C++", ["c++"]),
    ],
)
def test_an_identifier_is_kept_whole_and_split(token, expected):
    assert terms(token) == expected


def test_identifiers_are_told_from_words():
    names = ["ERR_4017", "api.py", "getUser", "отчёт.docx", "ORA-00942", "E1234"]
    words = ["billing", "Kafka", "AWS", "2024", "e.g", "real-time", "из-за"]
    assert [token for token in names + words if is_identifier(token)] == names


@given(st.text())
def test_a_term_is_plain_text_in_both_query_languages(text):
    assert all(term and not set(term) & set(" \t\n'\"\\\0") for term in terms(text))


def test_a_uri_keeps_cyrillic_and_encodes_what_would_break_it():
    assert uris.encode("Отчёт 50% #1?+.md") == "Отчёт%2050%25%20%231%3F+.md"
    assert uris.canonical("nextcloud://%D0%94%D0%BE%D0%BA/a b/") == "nextcloud://Док/a%20b"


@given(st.text())
def test_encoding_loses_nothing(text):
    assert uris.decode(uris.encode(text)) == text


def test_a_prefix_ends_at_a_path_boundary():
    assert uris.within("gitlab://pay/api.py", "gitlab://pay")
    assert not uris.within("gitlab://payroll/api.py", "gitlab://pay")
