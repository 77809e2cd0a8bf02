"""`make conformance`: the protocol's own suite against /mcp. Prints a Markdown table, and fails on any failure."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

from clients.model_view import need_offline
from tests.support.site import Site

# These ask for tools, resources or prompts of the suite's own, by name. Every other scenario is run.
NEEDS_FIXTURES = re.compile(
    r"tools-call-.*|elicitation-.*|prompts-get-.*|resources-(read-.*|templates-read|subscribe|unsubscribe)"
    r"|json-schema-2020-12|server-sse-polling|completion-complete"
)


def key_proxy(site_url: str, key: str) -> ThreadingHTTPServer:
    """The suite cannot send a key. All else passes as it is, Host and Origin included."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            connection = HTTPConnection(urlsplit(site_url).netloc, timeout=30)
            connection.request(self.command, self.path, body, {**self.headers, "Authorization": f"Bearer {key}"})
            reply = connection.getresponse()
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                if name.lower() not in ("connection", "transfer-encoding"):
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.read())
            connection.close()

        do_GET = do_POST = do_DELETE = forward

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    Thread(target=server.serve_forever, daemon=True).start()
    return server


def scenarios(program: Path) -> list[tuple[str, str]]:
    """Each one's name, and the protocol revisions that it covers."""
    listed = subprocess.run([program, "list", "--server"], capture_output=True, text=True, check=True).stdout
    return re.findall(r"- (\S+) \[(.*)\]", listed)


def outcome(program: Path, url: str, scenario: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "server", "--url", url, "--scenario", scenario, "--output-dir", folder]
        run = subprocess.run(command, capture_output=True, text=True, timeout=120)
        checks = [check for path in Path(folder).rglob("checks.json") for check in json.loads(path.read_text())]

    def said(status: str) -> str:
        found = (check for check in checks if check["status"] == status)
        return "; ".join(check.get("errorMessage") or check["description"] for check in found)

    if run.returncode or said("FAILURE") or not checks:
        return f"**FAILS:** {' '.join((said('FAILURE') or run.stderr[-300:]).split())}"
    verdict = "passes" if said("SUCCESS") else "checks nothing"
    return f"{verdict}, with a warning: {said('WARNING')}" if said("WARNING") else verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, required=True, help="folder holding the conformance program")
    program = parser.parse_args().bin.resolve() / "conformance"
    need_offline()
    listed = scenarios(program)
    chosen = [(name, revisions) for name, revisions in listed if not NEEDS_FIXTURES.fullmatch(name)]
    failed = not chosen
    print("| Scenario | Revisions | Result |\n|---|---|---|")
    with ExitStack() as stack:
        site = Site(stack, data_dir=Path(stack.enter_context(tempfile.TemporaryDirectory())))
        person = site.member(site.workspace(), "max@example.com", "admin", scopes=["read", "send", "notify"])
        proxy = stack.enter_context(key_proxy(site.url, person.key))
        stack.callback(proxy.shutdown)
        for name, revisions in chosen:
            result = outcome(program, f"http://127.0.0.1:{proxy.server_port}/mcp", name)
            print(f"| `{name}` | {revisions.replace(',', ', ')} | {result} |", flush=True)
            failed |= "FAILS" in result
    print(f"\n{len(listed) - len(chosen)} more scenarios need the suite's own tools, resources or prompts.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
