"""Declares dashboard routes. Each needs a signed-in person unless it says `public=True`.

A view is a plain function `(visit, **path_parameters)`. It runs in one thread, in one transaction.
"""

import asyncio
import importlib
import pkgutil
from collections.abc import AsyncIterator, Callable
from types import ModuleType
from typing import Any
from urllib.parse import urlencode, urlsplit

from litestar import Request, get, post, route
from litestar.datastructures import FormMultiDict
from litestar.exceptions import ClientException
from litestar.handlers import HTTPRouteHandler
from litestar.types import ASGIApp
from sse_starlette import EventSourceResponse

from webapp.accounts.sign_in import local_path
from webapp.infra.db import Database
from webapp.infra.errors import Forbidden, NotFound, Refusal, TooMany, Unauthenticated, Unavailable
from webapp.web import problems
from webapp.web.visit import Reply, Visit

AnyRequest = Request[Any, Any, Any]
View = Callable[..., Reply]
MAX_FORM_BYTES = 2 * 2**20
MAX_STREAMS = 200
MAX_STREAMS_EACH = 10
STREAM_SECONDS = 1.0


def page(path: str, *, public: bool = False) -> Callable[[View], HTTPRouteHandler]:
    """A GET, which can only read."""

    def declare(view: View) -> HTTPRouteHandler:
        async def handler(request: AnyRequest) -> Reply:
            return await asyncio.to_thread(_serve, request, view, FormMultiDict(), public=public)

        return route(path, http_method=["GET", "HEAD"], opt={"view": view, "public": public})(handler)

    return declare


def action(
    path: str,
    *,
    public: bool = False,
    form_page: HTTPRouteHandler | None = None,
    writes: bool = True,
    max_bytes: int = MAX_FORM_BYTES,
) -> Callable[[View], HTTPRouteHandler]:
    """A POST. If it is refused nothing is stored, and `form_page` (which takes the same path parameters) is shown
    again with what was typed. Without one, the person goes back to where they were, with the reason.

    With `writes=False` the view holds no lock, and opens `visit.tx.db.write()` itself where it needs to.
    """

    def declare(view: View) -> HTTPRouteHandler:
        async def handler(request: AnyRequest) -> Reply:
            try:
                form = await request.form()
            except LookupError as error:
                raise ClientException(f"The form cannot be read: {error}") from error
            again = form_page.opt["view"] if form_page else _go_back
            return await asyncio.to_thread(_serve, request, view, form, public=public, writes=writes, again=again)

        return post(path, status_code=200, request_max_body_size=max_bytes, opt={"public": public})(handler)

    return declare


def stream(path: str) -> Callable[[Callable[..., str]], HTTPRouteHandler]:
    """Server-sent events: the view's HTML, whenever it changes. Access is checked anew each time."""

    def declare(view: Callable[..., str]) -> HTTPRouteHandler:
        async def handler(request: AnyRequest) -> ASGIApp:
            first, person_id = await asyncio.to_thread(_look, request, view)
            _check_room(request, person_id)
            return EventSourceResponse(_changes(request, view, first, person_id))  # type: ignore[return-value]

        return get(path, opt={"public": False})(handler)

    return declare


def handlers_in(package: ModuleType) -> list[HTTPRouteHandler]:
    """Every route declared in a package's modules."""
    names = (info.name for info in pkgutil.iter_modules(package.__path__, f"{package.__name__}."))
    declared = (value for name in names for value in vars(importlib.import_module(name)).values())
    return list({id(value): value for value in declared if isinstance(value, HTTPRouteHandler)}.values())


def _serve(
    request: AnyRequest,
    view: View,
    form: FormMultiDict,
    *,
    public: bool,
    writes: bool = False,
    again: View | None = None,
) -> Reply:
    db: Database = request.app.state.db
    try:
        with db.write() if writes else db.read() as tx:
            visit = Visit(request, tx, form)
            if request.method == "POST":
                visit.check_csrf()
            if not public and visit.person is None:
                return _to_sign_in(visit)
            if any(isinstance(value, int) and abs(value) >= 2**31 for value in request.path_params.values()):
                raise NotFound("page")
            return view(visit, **request.path_params)
    except Refusal as refusal:
        with db.read() as tx:
            return _refused(Visit(request, tx, form), refusal, again)


def _refused(visit: Visit, refusal: Refusal, again: View | None) -> Reply:
    status = problems.status_of(refusal)
    if isinstance(refusal, Unauthenticated):
        return _to_sign_in(visit)
    if again is None or refusal.code == "csrf" or (again is _go_back and isinstance(refusal, Forbidden | NotFound)):
        return visit.render("error.html", status=status, code=status, message=refusal.message)
    visit.error = refusal
    try:
        reply = again(visit, **visit.request.path_params)
    except Refusal as about_the_page:
        return _refused(visit, about_the_page, None)
    if reply.status_code == 200:
        reply.status_code = status
    return reply


def _go_back(visit: Visit, **_path: object) -> Reply:
    return visit.redirect(came_from(visit), visit.error.message if visit.error else None, kind="error")


def came_from(visit: Visit) -> str:
    """The page that held the form, with its filters."""
    referrer = urlsplit(visit.request.headers.get("referer", ""))
    return local_path(f"{referrer.path}?{referrer.query}".rstrip("?"))


def _to_sign_in(visit: Visit) -> Reply:
    url = visit.request.url
    wanted = came_from(visit) if visit.request.method == "POST" else f"{url.path}?{url.query}".rstrip("?")
    sign_in = "/sign-in" if wanted == "/" else f"/sign-in?{urlencode({'next': wanted})}"
    if "hx-request" in visit.request.headers:
        # No swap and no redirect, or a background preview would take away what is being typed.
        return Reply(b"", status_code=401, headers={"HX-Reswap": "none"}, media_type="text/plain")
    if typed := visit.field("body") or visit.field("text"):
        return visit.render("sign_in/ended.html", status=401, typed=typed, sign_in=sign_in)
    return visit.redirect(sign_in)


def _look(request: AnyRequest, view: Callable[..., str]) -> tuple[str, int]:
    with request.app.state.db.read() as tx:
        visit = Visit(request, tx, FormMultiDict())
        return view(visit, **request.path_params), visit.actor.person_id


def _check_room(request: AnyRequest, person_id: int) -> None:
    watchers: list[int] = request.app.state.watchers
    if len(watchers) >= MAX_STREAMS or watchers.count(person_id) >= MAX_STREAMS_EACH:
        limits = f"{MAX_STREAMS_EACH} for a person and {MAX_STREAMS} in all"
        raise TooMany("too_many_streams", f"Too many pages are live: the limit is {limits}.")


async def _changes(request: AnyRequest, view: Callable[..., str], html: str, person_id: int) -> AsyncIterator[str]:
    loop = asyncio.get_running_loop()
    try:
        _check_room(request, person_id)  # Again, for streams that opened together.
    except TooMany:
        return
    request.app.state.watchers.append(person_id)
    try:
        yield html
        pause = STREAM_SECONDS
        while True:
            await asyncio.sleep(pause)
            started = loop.time()
            try:
                fresh, _ = await asyncio.to_thread(_look, request, view)
            except Unavailable:
                continue
            except Refusal:
                return
            # A page that is costly to count is counted less often.
            pause = min(max(STREAM_SECONDS, 10 * (loop.time() - started)), 4)
            if fresh != html:
                yield (html := fresh)
    finally:
        request.app.state.watchers.remove(person_id)
