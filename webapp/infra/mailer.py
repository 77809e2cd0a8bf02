"""The product's own e-mails: rendered from templates/emails, sent by SMTP, or printed where none is set."""

import sys
from collections.abc import Mapping

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from tidings.mail import Mail, send_mail
from webapp.infra.clock import spell
from webapp.infra.paths import TEMPLATES
from webapp.infra.settings import Settings

_templates = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=select_autoescape(["html"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["when"] = spell


def send(
    settings: Settings,
    template: str,
    *,
    to: str,
    subject: str,
    headers: Mapping[str, str] | None = None,
    **values: object,
) -> None:
    """Call this from a job, outside any write: it waits for the mail server and raises SendError."""
    values |= {"subject": subject, "public_url": settings.public_url}
    text = _templates.get_template(f"emails/{template}.txt").render(values)
    if not settings.smtp_url:
        print(
            f"\n--- Mail to {to} (TIDINGS_SMTP_URL is not set) ---\n{subject}\n\n{text}\n", file=sys.stderr, flush=True
        )
        return
    html = _templates.get_template(f"emails/{template}.html").render(values)
    send_mail(settings.smtp_url, Mail(settings.mail_sender, to, subject, text, html, headers or {}))
