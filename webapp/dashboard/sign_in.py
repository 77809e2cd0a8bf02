"""The front door: e-mailed links, providers and signing out."""

from datetime import timedelta
from urllib.parse import urlencode

from webapp.accounts import sign_in
from webapp.accounts.models import Person
from webapp.infra.errors import Invalid
from webapp.infra.inputs import Email, Input
from webapp.web.routing import action, page
from webapp.web.visit import Reply, Visit


class Address(Input):
    email: Email


def sign_in_as(visit: Visit, person: Person, next_path: str | None = None) -> Reply:
    """Replaces this browser's session, and sends it on. `visit.tx` must be a write."""
    if previous := visit.cookie("session"):
        sign_in.end_session(visit.tx, previous)
    visit.set_cookie("session", sign_in.start_session(visit.tx, person), sign_in.SESSION_LIFE)
    return visit.redirect(sign_in.local_path(next_path))


def _front_door(visit: Visit, next_path: str | None, *, status: int = 200) -> Reply:
    return visit.render("sign_in/form.html", status=status, next=sign_in.local_path(next_path), providers=[])


@page("/sign-in", public=True)
def sign_in_page(visit: Visit) -> Reply:
    return _front_door(visit, visit.field("next") or visit.query("next"))


@action("/sign-in", public=True, form_page=sign_in_page)
def request_link(visit: Visit) -> Reply:
    email, next_path = Address.parse(visit.values("email")).email, sign_in.local_path(visit.field("next"))
    sign_in.request_link(visit.tx, email, next_path, visit.remote_address)
    return visit.redirect(f"/sign-in/sent?{urlencode({'email': email, 'next': next_path})}")


@page("/sign-in/sent", public=True)
def sent_page(visit: Visit) -> Reply:
    return visit.render(
        "sign_in/sent.html",
        email=Address.parse({"email": visit.query("email")}).email,
        next=sign_in.local_path(visit.query("next")),
        minutes=sign_in.LINK_LIFE // timedelta(minutes=1),
    )


@page("/sign-in/link/{secret:str}", public=True)
def link_page(visit: Visit, secret: str) -> Reply:
    try:
        link = sign_in.inspect_link(visit.tx, secret)
    except Invalid as spent:
        return visit.render("sign_in/spent.html", status=410, message=spent.message)
    return visit.render("sign_in/link.html", email=link.email)


@action("/sign-in/link/{secret:str}", public=True, form_page=link_page)
def use_link(visit: Visit, secret: str) -> Reply:
    sets_up = sign_in.inspect_link(visit.tx, secret).email is None
    operator_email = Address.parse(visit.values("email")).email if sets_up else None
    return sign_in_as(visit, *sign_in.use_link(visit.tx, secret, operator_email))


@action("/sign-out", public=True)
def sign_out(visit: Visit) -> Reply:
    if secret := visit.cookie("session"):
        sign_in.end_session(visit.tx, secret)
    for name in ("session", "workspace"):
        visit.set_cookie(name, "", timedelta())
    return visit.redirect("/sign-in", "You are signed out.")
