"""The catalog through REST."""

import pytest
from standardwebhooks import Webhook

ACME = "/workspaces/acme"
SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}
ROUTE = {"name": "orders.shipped", "channel": "inbox", "input_schema": SCHEMA, "body": "Order {{ order }} shipped."}
SHIPPED = f"{ACME}/routes/orders.shipped"
CALL = {"to": "ada@example.com", "input": {"order": 7}}


@pytest.fixture
def site(start_site):
    site = start_site(allow_private_hosts="127.0.0.1")
    site.workspace()
    return site


def test_a_route_is_saved_rendered_sent_once_and_deleted(site):
    admin, ada = site.operator, site.member("acme", "ada@example.com")
    made = admin.post(f"{ACME}/routes", json=ROUTE)
    assert (made.status_code, made.json()["tools"]) == (201, ["orders_shipped_send", "orders_shipped_render"])
    assert admin.put(SHIPPED, json=ROUTE | {"body": "Order {{ order }} left."}).status_code == 200
    assert admin.ok(f"{SHIPPED}/render", input={"order": 7})["text"] == "Order 7 left."
    refused = admin.post(f"{SHIPPED}/render", json={"input": {"order": "x"}})
    assert (refused.status_code, "order" in refused.text) == (422, True)
    first, again = (admin.post(f"{SHIPPED}/send", json=CALL, headers={"Idempotency-Key": "a"}).json() for _ in range(2))
    assert (first["status"], first["messageId"]) == ("sent", again["messageId"])
    assert ["Order 7 left." in message for message in ada.messages()] == [True]
    assert admin.delete(SHIPPED).status_code == 204
    assert admin.get(SHIPPED).status_code == 404
    assert admin.get(f"{ACME}/route-stats").json()["success"] == 1


def test_a_webhook_secret_is_given_once_and_signs_the_request(site, receiver):
    admin = site.operator
    secret = admin.ok(f"{ACME}/transports", name="hook", channel="webhook", url=f"{receiver.url}/hush")["secret"]
    listed = admin.get(f"{ACME}/transports").text
    assert ("hook" in listed, secret in listed, "hush" in listed) == (True, False, False)
    admin.ok(f"{ACME}/routes", **ROUTE | {"channel": "webhook", "transport": "hook"})
    admin.ok(f"{SHIPPED}/send", input={"order": 7})
    [request] = receiver.requests
    assert Webhook(secret).verify(request.body, request.headers)["data"]["text"] == "Order 7 shipped."
    assert admin.delete(f"{ACME}/transports/hook").json()["code"] == "transport_in_use"


def test_a_hidden_route_is_there_only_for_those_who_edit_it(site):
    agent = site.member("acme", "ada@example.com", "author", scopes=["notify"])
    site.operator.ok(f"{ACME}/routes", **ROUTE)
    agent.ok(f"{SHIPPED}/send", **CALL)
    site.operator.put(f"{ACME}/route-policy", json={"deny": ["orders.*"]})
    assert site.operator.get(f"{ACME}/route-policy").json()["deny"] == ["orders.*"]
    assert [agent.get(f"{ACME}/{path}").json()["total"] for path in ("routes", "route-history", "route-stats")] == [
        0
    ] * 3
    assert (agent.get(SHIPPED).status_code, agent.post(f"{SHIPPED}/send", json=CALL).status_code) == (404, 404)
    assert site.operator.get(SHIPPED).json()["body"] == ROUTE["body"]


def test_a_suppression_holds_until_it_is_removed(site):
    admin = site.operator
    site.member("acme", "ada@example.com")
    admin.ok(f"{ACME}/routes", **ROUTE)
    admin.ok(f"{ACME}/suppressions", recipients=["Ada@example.com"])
    assert admin.get(f"{ACME}/suppressions").json()["items"][0]["recipient"] == "ada@example.com"
    assert admin.ok(f"{SHIPPED}/send", **CALL)["status"] == "suppressed"
    assert admin.delete(f"{ACME}/suppressions/ada@example.com").status_code == 204
    assert admin.ok(f"{SHIPPED}/send", **CALL)["status"] == "sent"
    queries = ("q=ADA", "state=suppressed", "q=bob", "route=other")
    assert [admin.get(f"{ACME}/route-history?{query}").json()["total"] for query in queries] == [2, 1, 0, 0]
