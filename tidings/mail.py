"""Sends e-mail by SMTP."""

import io
import smtplib
import socket
import ssl
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from email import policy
from email.message import EmailMessage
from email.utils import formatdate, make_msgid, parseaddr
from functools import lru_cache
from urllib.parse import SplitResult, parse_qs, unquote, urlsplit

from tidings.errors import SendError, Unconfirmed
from tidings.outbound import OutboundGuard
from tidings.text import one_line

TIMEOUT_SECONDS = 10
# Long enough that an address in a header, such as List-Unsubscribe, is never folded into encoded words.
_POLICY = policy.SMTP.clone(max_line_length=900, cte_type="7bit")


@dataclass(frozen=True)
class Mail:
    sender: str
    to: str
    subject: str
    text: str
    html: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)

    def as_message(self) -> EmailMessage:
        message = EmailMessage(_POLICY)
        domain = parseaddr(self.sender)[1].rpartition("@")[2] or "localhost"
        standard = {"From": self.sender, "To": self.to, "Subject": self.subject}
        stamps = {"Date": formatdate(), "Message-ID": make_msgid(domain=domain), "Auto-Submitted": "auto-generated"}
        for name, value in {**standard, **stamps, **self.headers}.items():
            # "=?" opens an encoded word, which the mail library would decode, line breaks and all.
            message[name] = one_line(value).replace("=?", "= ?")
        message.set_content(self.text)
        if self.html:
            message.add_alternative(self.html, subtype="html")
        return message


def send_mail(url: str, mail: Mail, *, guard: OutboundGuard | None = None) -> None:
    """Send through `smtp://user:password@host:port` or `smtps://…`; `?cafile=PATH` trusts a private authority.

    `smtp://` upgrades with STARTTLS when the server offers it. A password is never sent unencrypted.
    With a `guard`, its addresses, limits and authorities apply, and `cafile` is not read.
    """
    server = urlsplit(url)
    try:
        with _connection(server, guard) as smtp:
            if server.username:
                if not isinstance(smtp.sock, ssl.SSLSocket):
                    raise SendError("The mail server offers no TLS, so the password was not sent.", retryable=False)
                smtp.login(unquote(server.username), unquote(server.password or ""))
            try:
                smtp.send_message(mail.as_message(), to_addrs=[mail.to])
            except smtplib.SMTPServerDisconnected as error:
                problem = f"The mail server {server.hostname} did not confirm the mail. It may have arrived."
                raise Unconfirmed(problem, retryable=True) from error
    except smtplib.SMTPRecipientsRefused as error:
        raise _refused(*error.recipients[mail.to]) from error
    except smtplib.SMTPResponseException as error:
        raise _refused(error.smtp_code, error.smtp_error) from error
    except smtplib.SMTPNotSupportedError as error:
        raise SendError(f"The mail server cannot take this mail: {error}", retryable=False) from error
    except ssl.SSLCertVerificationError as error:
        problem = f"The certificate of the mail server {server.hostname} is not trusted: {error.verify_message}"
        advice = "" if guard else " For a private authority, add ?cafile=PATH."
        raise SendError(f"{problem}.{advice}", retryable=True) from error
    except OSError as error:
        raise SendError(f"The mail server {server.hostname} cannot be reached: {error}", retryable=True) from error
    except ValueError as error:
        # Its text is left out because it can quote the password.
        problem = "The mail server's URL or an address is malformed. A user name and password must be ASCII"
        raise SendError(f"{problem}, and percent-encoded.", retryable=False) from error


class _GuardedSMTP(smtplib.SMTP):
    """Speaks over a socket that the guard opened, and reads no more than the guard allows."""

    def __init__(self, host: str, port: int, sock: socket.socket, max_bytes: int) -> None:
        self._opened, self._max_bytes = sock, max_bytes
        super().__init__(host, port)

    def _get_socket(self, *_: object) -> socket.socket:
        return self._opened

    def getreply(self) -> tuple[int, bytes]:
        if self.file is None and self.sock:
            self.file = _CappedLines(self.sock, self._max_bytes)
        return super().getreply()


class _CappedLines(io.BufferedReader):
    def __init__(self, sock: socket.socket, max_bytes: int) -> None:
        super().__init__(sock.makefile("rb", buffering=0))
        self._left = max_bytes

    def readline(self, size: int | None = -1, /) -> bytes:
        line = super().readline(size)
        self._left -= len(line)
        if self._left < 0:
            raise OSError("its answer is too long")
        return line


@contextmanager
def _connection(server: SplitResult, guard: OutboundGuard | None) -> Iterator[smtplib.SMTP]:
    secure = server.scheme == "smtps"
    host, port = server.hostname or "", server.port or (465 if secure else 587)
    with ExitStack() as stack:
        smtp: smtplib.SMTP
        if guard:
            sock = stack.enter_context(guard.connect(host, port))
            if secure:
                sock = stack.enter_context(guard.tls.wrap_socket(sock, server_hostname=host))
            smtp = _GuardedSMTP(host, port, sock, guard.max_bytes)
        elif secure:
            smtp = smtplib.SMTP_SSL(host, port, timeout=TIMEOUT_SECONDS, context=_tls(server))
        else:
            smtp = smtplib.SMTP(host, port, timeout=TIMEOUT_SECONDS)
        stack.enter_context(closing(smtp))
        smtp.ehlo_or_helo_if_needed()
        if not secure and smtp.has_extn("starttls"):
            smtp.starttls(context=guard.tls if guard else _tls(server))
        yield smtp
        # The mail is accepted by now. A failed goodbye must not have it sent again.
        with suppress(OSError):
            smtp.quit()


@lru_cache(maxsize=8)  # Loading the authorities takes longer than sending a mail.
def _tls(server: SplitResult) -> ssl.SSLContext:
    cafile = parse_qs(server.query).get("cafile", [None])[0]
    try:
        return ssl.create_default_context(cafile=cafile)
    except OSError as error:
        raise SendError(f"The cafile {cafile} cannot be read: {error}", retryable=True) from error


def _refused(code: int, reply: bytes | str) -> SendError:
    reason = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    return SendError(f"The mail server answered {code}: {one_line(reason)}", retryable=code < 500)
