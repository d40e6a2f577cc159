from email.message import EmailMessage

import pytest

from istok.config.errors import ReadError
from istok.rag.formats.dispatch import read_file
from tests.support.office_files import lines_of, new_pdf, placed_lines, print_lines


def letter(text="Релиз в пятницу.", subject="План", **options):
    message = EmailMessage()
    message["Subject"], message["From"] = subject, "Дежурный <oncall@example.org>"
    message.set_content(text, **options)
    return message


@pytest.mark.parametrize("charset", ["utf-8", "koi8-r", "cp1251"])
@pytest.mark.parametrize("cte", ["base64", "quoted-printable", "8bit"])
def test_headers_and_body_are_decoded(charset, cte):
    assert lines_of("a.eml", bytes(letter(charset=charset, cte=cte))) == [
        "План",
        "From: Дежурный <oncall@example.org>",
        "Релиз в пятницу.",
    ]


def test_raw_eight_bit_headers_and_a_bad_date_are_read():
    text = "Subject: План работ\r\nDate: soon\r\nContent-Type: text/plain; charset=cp1251\r\n\r\nВ пятницу."
    assert lines_of("a.eml", text.encode("cp1251")) == ["План работ", "Date: soon", "В пятницу."]


def test_alternatives_are_read_once():
    message = letter("Open this in a browser.")
    message.add_alternative("<p>Release on <b>Friday</b>.", subtype="html")
    assert lines_of("a.eml", bytes(message))[2:] == ["Release on Friday."]


def test_attachments_are_read_and_a_broken_one_is_named():
    message = letter()
    pdf = bytes(print_lines(new_pdf(), ["The budget is 40."]).output())
    message.add_attachment(pdf, "application", "pdf", filename="смета 1.pdf")
    message.add_attachment(pdf[:100], "application", "pdf", filename="cut.pdf")
    message.add_attachment(b"\x89PNG\0\0\0\1" * 9, "image", "png", filename="logo.png")
    message.add_attachment("Порт 8443", filename="note.txt", charset="koi8-r")
    message.add_attachment(letter("Earlier words.", "Fwd"), filename="old.eml")
    places = dict(placed_lines("a.eml", bytes(message)))
    assert places["The budget is 40."] == "attachment=смета%201.pdf&page=1"
    assert places["Порт 8443"] == "attachment=note.txt&L1"
    assert places["Earlier words."] == "attachment=old.eml&section=Fwd"
    assert read_file("a.eml", bytes(message)).notes == (
        "attachment cut.pdf: the PDF is damaged or cut short",
    )


def test_an_encrypted_message_is_named():
    with pytest.raises(ReadError, match="encrypted"):
        read_file("a.eml", b"Content-Type: application/pkcs7-mime; smime-type=enveloped-data\n\nMIAG")


def test_a_space_after_the_transfer_encoding_leaves_no_escapes():
    message = b"Subject: Hi\nContent-Transfer-Encoding: quoted-printable \n\n=D0=94=D0=B0, a=3Db\n"
    assert lines_of("a.eml", message) == ["Hi", "Да, a=b"]
