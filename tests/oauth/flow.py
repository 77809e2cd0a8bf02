"""An OAuth client that takes one step at a time."""

from urllib.parse import parse_qsl, urlencode, urlsplit

from authlib.oauth2.rfc7636 import create_s256_code_challenge

from tests.support import calls

VERIFIER = "v" * 43
CALLBACK = "http://localhost/callback"
SAM = "sam@example.com"


def register(site, **metadata):
    body = {"client_name": "Desk", "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"} | metadata
    return site.visitor().post("/oauth/register", json=body)


def returned(reply):
    assert reply.status_code == 303, reply.text
    return dict(parse_qsl(urlsplit(reply.headers["location"]).query))


def error_of(reply):
    assert reply.is_client_error, reply.text
    return reply.json()["error"]


def status_at_mcp(site, tokens):
    return calls.post_call(site.api(tokens["access_token"]), "check_messages").status_code


class App:
    def __init__(self, site, email=SAM, client_id=None, **metadata):
        self.site, self.http, self.browser = site, site.visitor(), site.visitor(email)
        self.browser.follow_redirects = False
        self.info = {"client_id": client_id} if client_id else register(site, **metadata).json()
        self.id = self.info["client_id"]

    def url(self, **changes):
        query = {
            "response_type": "code",
            "client_id": self.id,
            "redirect_uri": CALLBACK,
            "state": "a b&c",
            "code_challenge": create_s256_code_challenge(VERIFIER),
            "code_challenge_method": "S256",
        } | changes
        return "/oauth/authorize?" + urlencode({name: value for name, value in query.items() if value})

    def allow(self, scopes=("read",), workspace="", **changes):
        return self.browser.submit(self.url(**changes), decision="allow", scopes=list(scopes), workspace=workspace)

    def post(self, path, **form):
        return self.http.post(path, data={"client_id": self.id} | form)

    def redeem(self, code, **changes):
        form = {"code": code, "redirect_uri": CALLBACK, "code_verifier": VERIFIER} | changes
        return self.post("/oauth/token", grant_type="authorization_code", **form)

    def connect(self, *scopes, **changes):
        reply = self.redeem(returned(self.allow(scopes or ["read"], **changes))["code"])
        assert reply.status_code == 200, reply.text
        return reply.json()

    def refresh(self, tokens, **form):
        return self.post("/oauth/token", grant_type="refresh_token", refresh_token=tokens["refresh_token"], **form)
