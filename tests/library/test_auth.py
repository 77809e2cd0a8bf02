import httpx2
import pytest

from tests.library.test_server import BOTH, ERAS, INITIALIZE, call, read
from tests.support.ports import serving
from tests.support.site import mcp_client, run
from tidings import Allow, ApiKeyAuth, BearerAuth, Catalog, Deny, NotificationServer, Notifier, RecordingChannel


def app_with(auth, **hooks):
    catalog = Catalog()
    catalog.route("hi", text="Hi", channel=RecordingChannel())
    server = NotificationServer(Notifier(catalog, **hooks), auth=auth)
    return server.notifier, server.asgi_app()


def post(url, headers, body=INITIALIZE):
    return httpx2.post(f"{url}/mcp", json=body, headers={"Accept": BOTH, **headers})


async def one_name_for_all(_request):
    return Allow("anyone")


@pytest.mark.parametrize(
    ("auth", "header", "right", "wrong"),
    [
        (BearerAuth("sesame"), "Authorization", "bearer sesame", [b"Bearer sesam", b"Basic sesame", b"Bearer \xe9"]),
        (ApiKeyAuth(["one", "two"], header="X-Key"), "x-key", "two", [b"onetwo", b"", b"\xe9"]),
    ],
)
def test_only_the_right_secret_gets_in(auth, header, right, wrong):
    with serving(app_with(auth)[1]) as url:
        assert post(url, {header: right}).status_code == 200
        assert header.lower() in post(url, {}).json()["error"].lower()
        for refused in [httpx2.get(f"{url}/mcp"), *(post(url, {header: value}) for value in wrong)]:
            assert (refused.status_code, refused.json()["code"]) == (401, "unauthorized")
            assert refused.headers["www-authenticate"]


@pytest.mark.parametrize("keys", [[], "", [" "], {"a": None}, {"a": "same", "b": "same"}, ["é"]])
def test_unusable_keys_are_refused_at_the_start(keys):
    with pytest.raises(ValueError):
        ApiKeyAuth(keys)


@pytest.mark.parametrize(
    ("auth", "header"), [(ApiKeyAuth(["one", "two"]), "X-API-Key"), (one_name_for_all, "Authorization")]
)
def test_a_session_belongs_to_its_credential(auth, header):
    ping = {"jsonrpc": "2.0", "id": 2, "method": "ping"}
    with serving(app_with(auth)[1]) as url:
        session = {"mcp-session-id": post(url, {header: "one"}).headers["mcp-session-id"]}
        assert post(url, session | {header: "two"}, ping).status_code == 404
        assert httpx2.delete(f"{url}/mcp", headers=session | {header: "two"}).status_code == 404
        assert post(url, session | {header: "one"}, ping).status_code == 200


@ERAS
def test_a_context_reaches_hooks_and_history_but_only_its_caller_the_resources(mode):
    async def auth(request):
        token = request.headers.get("authorization")
        return Allow("ada", {"token": token}) if token == "Bearer sesame" else Deny("Ask Ada.")

    async def visit(url):
        async with mcp_client(f"{url}/mcp", "sesame", mode) as client:
            await call(client, "hi_send")
            await call(client, "hi_send", input=3)
            return await read(client, "recent") + await read(client, "routes/hi/history")

    events = []
    notifier, app = app_with(auth, after_send=events.append, on_error=events.append)
    with serving(app) as url:
        assert post(url, {}).json()["error"] == "Ask Ada."
        shown = run(visit(url))
    assert [entry["context"] for entry in shown] == [{"caller": "ada"}] * 4
    assert [each.context for each in events + notifier.history()] == [{"caller": "ada", "token": "Bearer sesame"}] * 4


@pytest.mark.parametrize("verdict", [lambda: True, lambda: None, lambda: {}["sesame"]])
def test_a_faulty_function_lets_nobody_in(verdict):
    async def auth(_request):
        return verdict()

    with serving(app_with(auth)[1]) as url:
        answer = post(url, {})
    assert answer.status_code == 500
    assert "sesame" not in answer.text


def test_http_without_authentication_warns(caplog):
    app_with(BearerAuth("sesame"))
    assert not caplog.records
    app_with(None)
    assert "without authentication" in caplog.text
