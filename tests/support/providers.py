"""Sign-in providers on loopback: a real OpenID Connect one, and as much of GitHub as signing in needs."""

import base64
import hashlib
import secrets
import threading
from contextlib import contextmanager
from operator import attrgetter, itemgetter
from urllib.parse import urlencode

import flask
import oidc_provider_mock
import pytest
from authlib.integrations.flask_oauth2.requests import FlaskOAuth2Request
from joserfc.jwk import import_key
from oidc_provider_mock._app import OpenIDCode
from werkzeug.serving import make_server


@contextmanager
def serving_wsgi(app):
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


class OpenIdProvider:
    """`tamper(path, response)`, if set, may change each answer."""

    def __init__(self):
        self.app = oidc_provider_mock.app(require_nonce=True)
        self.url = self.tamper = None

        @self.app.after_request
        def after(response):
            if self.tamper:
                self.tamper(flask.request.path, response)
            return response

    @property
    def settings(self):
        return {"oidc_issuer": self.url, "oidc_client_id": "tidings", "oidc_client_secret": "s", "oidc_name": "Acme ID"}

    def user(self, subject, **claims):
        assert self.app.test_client().put(f"/users/{subject}", json=claims).status_code == 204


class GitHub:
    """Signs in `user` at once. `during_exchange`, if set, is called while the code is redeemed."""

    def __init__(self):
        self.user = {"id": 42, "login": "max", "name": "Max Muster"}
        self.emails = [
            {"email": "old@example.com", "primary": False, "verified": True},
            {"email": "Max@example.com", "primary": True, "verified": True},
        ]
        self.url = self.during_exchange = None
        self._challenges = {}
        self.app = flask.Flask(__name__)
        self.app.get("/login/oauth/authorize")(self._authorize)
        self.app.post("/login/oauth/access_token")(self._exchange)
        self.app.get("/api/v3/<path:resource>")(self._api)

    @property
    def settings(self):
        return {"github_url": self.url, "github_client_id": "tidings", "github_client_secret": "s"}

    def _authorize(self):
        asked, code = flask.request.args, secrets.token_hex()
        assert (asked["code_challenge_method"], asked["scope"]) == ("S256", "user:email")
        self._challenges[code] = asked["code_challenge"]
        return flask.redirect(f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}")

    def _exchange(self):
        form = flask.request.form
        if self.during_exchange:
            self.during_exchange()
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=").decode()
        # GitHub reports these with status 200.
        if form["client_secret"] != "s":
            return {"error": "incorrect_client_credentials"}
        if self._challenges.pop(form["code"], None) != proof:
            return {"error": "bad_verification_code"}
        return {"access_token": "gho_token", "token_type": "bearer", "scope": "user:email"}

    def _api(self, resource):
        if flask.request.headers.get("Authorization") != "Bearer gho_token":
            flask.abort(401)
        return {"user": self.user, "user/emails": self.emails}[resource]


@pytest.fixture
def oidc(monkeypatch):
    # oidc-provider-mock 0.3 reads these from a request, where Authlib 1.10 no longer has them.
    for name in ("redirect_uri", "data"):
        moved = property(attrgetter(f"payload.{name}"))
        monkeypatch.setattr(FlaskOAuth2Request, name, moved, raising=False)
    # It also answers in one method what Authlib now asks in three.
    for name, answer in {
        "resolve_client_private_key": lambda config: import_key(config["key"]),
        "get_client_algorithm": itemgetter("alg"),
        "get_client_claims": lambda config: {"iss": config["iss"]},
    }.items():
        monkeypatch.setattr(OpenIDCode, name, lambda self, _client, answer=answer: answer(self.get_jwt_config(None)))
    provider = OpenIdProvider()
    with serving_wsgi(provider.app) as provider.url:
        yield provider


@pytest.fixture
def github():
    provider = GitHub()
    with serving_wsgi(provider.app) as provider.url:
        yield provider
