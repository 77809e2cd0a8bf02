from dataclasses import replace

import pytest

from tests.support.smtp import MailServer, text_of
from tidings.errors import SendError
from tidings.mail import Mail, send_mail

MAIL = Mail("Tidings <tidings@example.com>", "max@example.com", "Grüße 🎉", "Héllo\n.\nbye", "<p>Héllo</p>")


def failure(url, mail=MAIL):
    with pytest.raises(SendError) as caught:
        send_mail(url, mail)
    return caught.value


def test_text_arrives_whole_and_a_subject_adds_no_header(smtp):
    send_mail(smtp.url, MAIL)
    send_mail(smtp.url, replace(MAIL, subject="Hi\r\nBcc: eva@example.com =?utf-8?q?=0ABcc:_x?="))
    whole, odd = smtp.messages
    assert (whole["Subject"], text_of(whole).splitlines()) == ("Grüße 🎉", ["Héllo", ".", "bye"])
    assert odd["Bcc"] is None and "\n" not in odd["Subject"]


def test_a_failure_says_whether_to_try_again(smtp):
    smtp.refuse_for_a_while()
    assert failure(smtp.url).retryable
    smtp.refuse_for_good()
    assert not failure(smtp.url).retryable and "550" in str(failure(smtp.url))
    smtp.stop()
    assert failure(smtp.url).retryable
    smtp.accept()
    smtp.start()
    send_mail(smtp.url, MAIL)
    assert len(smtp.messages) == 1


def test_starttls_with_a_password(secure_smtp):
    assert "535" in str(failure(secure_smtp.url.replace("word@", "wrong@")))
    assert "not trusted" in str(failure(secure_smtp.url.partition("?")[0]))
    assert "cannot be read" in str(failure(f"{secure_smtp.url}.missing"))
    assert "must be ASCII" in str(failure(secure_smtp.url.replace("word@", "wörd@")))
    send_mail(secure_smtp.url, MAIL)
    assert len(secure_smtp.messages) == 1


def test_implicit_tls(certificate):
    context, cafile = certificate
    with MailServer(ssl_context=context) as server:
        send_mail(f"smtps://127.0.0.1:{server.port}?cafile={cafile}", MAIL)
    assert len(server.messages) == 1


def test_a_password_never_travels_in_the_clear(smtp):
    assert "no TLS" in str(failure(smtp.url.replace("//", "//mailer:secret@")))
    assert smtp.messages == []


def test_an_address_that_the_server_cannot_take_is_not_retried():
    with MailServer(enable_SMTPUTF8=False) as server:
        assert not failure(server.url, replace(MAIL, to="jörg@example.com")).retryable


def test_a_failed_goodbye_is_not_a_failed_mail():
    class Rude(MailServer):
        async def handle_QUIT(self, *_):
            return "421 Closing"

    with Rude() as server:
        send_mail(server.url, MAIL)
    assert len(server.messages) == 1
