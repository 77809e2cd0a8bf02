"""A real mail server on loopback."""

import email
import re
import ssl
from email import policy

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.ports import free_port


def text_of(message):
    return message.get_body(["plain"]).get_content()


def links_in(message):
    return re.findall(r"https?://\S+", text_of(message))


class MailServer:
    """`messages` holds what it accepted, as EmailMessage objects."""

    def __init__(self, **options):
        self.port = free_port()
        self.url = f"smtp://127.0.0.1:{self.port}"
        self.messages = []
        self.refusals = 0
        self._options = options
        self._controller = None
        self.accept()

    def start(self):
        self._controller = Controller(self, "127.0.0.1", self.port, server_hostname="localhost", **self._options)
        self._controller.start()

    def stop(self):
        if self._controller:
            self._controller.stop()
            self._controller = None

    def accept(self):
        self._rule = (None, None, 0)

    def refuse_for_a_while(self, address=None, times=float("inf")):
        """Answers 451 for one address or for all: `times` times, or until `accept()`."""
        self._rule = ("451 Try again later", address, times)

    def refuse_for_good(self, address=None):
        self._rule = ("550 No such mailbox", address, float("inf"))

    def to(self, address):
        return [message for message in self.messages if message["To"] == address]

    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        reply, refused, times = self._rule
        if times > 0 and refused in (None, address):
            self._rule = (reply, refused, times - 1)
            self.refusals += 1
            return reply
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server, _session, envelope):
        self.messages.append(email.message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


@pytest.fixture
def smtp():
    with MailServer() as server:
        yield server


@pytest.fixture
def certificate(tmp_path):
    """A server's TLS context for 127.0.0.1, and the file of the authority behind it."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    return context, tmp_path / "authority.pem"


@pytest.fixture
def secure_smtp(certificate):
    """Demands STARTTLS and a password, both of which its `url` provides for."""
    context, cafile = certificate

    def check(_server, _session, _envelope, _mechanism, given):
        return AuthResult(success=(given.login, given.password) == (b"mailer", b"p@ss/word"), handled=False)

    with MailServer(tls_context=context, require_starttls=True, auth_required=True, authenticator=check) as server:
        server.url = f"smtp://mailer:p%40ss%2Fword@127.0.0.1:{server.port}?cafile={cafile}"
        yield server
