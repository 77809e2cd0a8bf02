"""How the installation is set up, and whether it works. Settings are picked by name, so that no secret can slip in."""

import re
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import func, select

from tidings.errors import SendError
from webapp.accounts import providers, sign_in
from webapp.accounts.access import Actor
from webapp.audience import invitations
from webapp.compliance import chasing
from webapp.infra import mailer, throttle
from webapp.infra.db import Database, Tx
from webapp.infra.errors import Conflict
from webapp.infra.settings import GITHUB_SETTINGS, OIDC_SETTINGS, Settings, variable
from webapp.jobs import backlog
from webapp.jobs.models import jobs
from webapp.outreach import follow_up_mail

TEST_MAILS_PER_HOUR = 20
FAILURES_SHOWN = 5
MAIL_JOBS = (sign_in.SEND_LINK, invitations.SEND, chasing.SEND, follow_up_mail.SEND)
LIMITS = {
    "max_per_call": "Messages on one tool call",
    "daily_cap": "Messages for one person in 24 hours",
    "max_showings": "Showings before an optional message lapses",
    "repeat_gap_seconds": "Seconds between showings of one message",
    "delivery_deadline_ms": "Milliseconds that an answer waits for messages",
    "max_snooze_hours": "Hours of the longest snooze",
    "expert_daily_sends": "An expert's broadcasts in 24 hours",
    "org_daily_sends": "An org's broadcasts in 24 hours",
    "route_daily_messages": "A workspace's route messages to one inbox in a day",
    "route_history_size": "Entries in the history of routes",
    "gateway_timeout_seconds": "Seconds that an upstream may be silent",
    "gateway_longest_call_seconds": "Seconds that an upstream's call may last",
    "requests_per_minute": "Requests a minute for each key (0: no limit)",
    "showing_retention_days": "Days that showings are kept",
    "route_retention_days": "Days that route sends are kept",
}


@dataclass(frozen=True)
class Limit:
    meaning: str
    setting: str
    value: float
    default: float


@dataclass(frozen=True)
class Storage:
    kind: str
    version: str
    bytes: int


@dataclass(frozen=True)
class MailFailure:
    error: str
    mails: int
    given_up: int


@dataclass(frozen=True)
class MailStatus:
    server: str | None
    sender: str
    failures: list[MailFailure]


@dataclass(frozen=True)
class SignInProvider:
    title: str
    configured: bool
    redirect_uri: str
    settings: list[str]


@dataclass(frozen=True)
class Status:
    public_url: str
    open_workspaces: bool
    database: Storage
    jobs: backlog.Backlog
    mail: MailStatus
    providers: list[SignInProvider]
    limits: list[Limit]


def current(tx: Tx, actor: Actor) -> Status:
    actor.need_operator()
    settings = tx.settings
    return Status(
        public_url=settings.public_url,
        open_workspaces=settings.open_workspaces,
        database=_storage(tx),
        jobs=backlog.measure(tx),
        mail=MailStatus(_mail_server(settings), settings.mail_sender, _mail_failures(tx)),
        providers=_providers(settings),
        limits=[
            Limit(meaning, variable(name), getattr(settings, name), Settings.model_fields[name].default)
            for name, meaning in LIMITS.items()
        ],
    )


def send_test_mail(db: Database, actor: Actor) -> None:
    """To the operator's own address, and at once, so that a refusal can quote the server."""
    actor.need_operator()
    if not db.settings.smtp_url:
        raise Conflict("no_mail_server", "No mail server is set up. Set TIDINGS_SMTP_URL and restart Tidings.")
    with db.write() as tx:
        hour = timedelta(hours=1)
        throttle.spend(tx, f"test-mail:{actor.person_id}", limit=TEST_MAILS_PER_HOUR, per=hour, what="test mails")
    try:
        mailer.send(db.settings, "mail_test", to=actor.email, subject="Tidings can send mail")
    except SendError as error:
        raise Conflict("mail_failed", str(error)) from error


def _providers(settings: Settings) -> list[SignInProvider]:
    """Those not yet set up too: a provider asks for the redirect URI before it gives out a client id."""
    in_use = {provider.slug for provider in providers.configured(settings)}
    oidc, github = providers.OpenIdConnect(settings, settings.oidc_issuer or ""), providers.GitHub(settings)
    known = (("OpenID Connect", oidc, OIDC_SETTINGS), ("GitHub", github, GITHUB_SETTINGS))
    return [
        SignInProvider(title, provider.slug in in_use, provider.redirect_uri, [variable(name) for name in names])
        for title, provider, names in known
    ]


def _storage(tx: Tx) -> Storage:
    link = tx.flushed_connection()
    kind, size = (
        ("SQLite", "page_count * page_size FROM pragma_page_count(), pragma_page_size()")
        if tx.db.is_sqlite
        else ("PostgreSQL", "pg_database_size(current_database())")
    )
    version = ".".join(map(str, link.dialect.server_version_info or ()))
    return Storage(kind, version, link.exec_driver_sql(f"SELECT {size}").scalar_one())


def _mail_server(settings: Settings) -> str | None:
    """Cut at the last @: a URL parser would take part of a badly encoded password for the host."""
    return re.split(r"[/?#]", re.sub(r"^smtps?://(.*@)?", "", settings.smtp_url))[0] if settings.smtp_url else None


def _mail_failures(tx: Tx) -> list[MailFailure]:
    """Mail that is still unsent, by what went wrong, the latest first."""
    query = select(jobs.c.error, func.count(), func.count(jobs.c.failed_at)).group_by(jobs.c.error)
    query = query.where(jobs.c.name.in_(MAIL_JOBS), jobs.c.error.is_not(None))
    return [MailFailure(*row) for row in tx.run(query.order_by(func.max(jobs.c.id).desc()).limit(FAILURES_SHOWN))]
