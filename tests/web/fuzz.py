"""Schemathesis against a furnished installation, looking for 5xx answers. Run it with `make fuzz`."""

import argparse
import logging
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.support.databases import Cluster, postgres_database
from tests.support.furnishing import furnish
from tests.support.site import Site
from webapp.infra import logs

NAMED = ("slug", "id", "member_id", "group_id", "article_id", "import_id", "name", "upstream", "tool")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true", help="start a PostgreSQL server and use it")
    parser.add_argument("--seconds", default="60")
    options = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("This makes up addresses for webhooks and upstreams, so it runs only under clients/offline.")
    logs.set_up()
    logging.getLogger("webapp.requests").disabled = True
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = {"data_dir": folder, "requests_per_minute": 0, "org_daily_sends": 10_000}
        if options.postgres:
            settings["database_url"] = stack.enter_context(postgres_database(stack.enter_context(Cluster()).url))
        site = Site(stack, **settings)
        things = furnish(site)
        pins = [f'"path.{name}" = "{things[name]}"' for name in NAMED]
        (folder / "schemathesis.toml").write_text("\n".join(["[parameters]", *pins]))
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{site.url}/openapi.json"]
        command += ["--url", site.url, "--header", f"Authorization: Bearer {site.operator.key}"]
        command += ["--checks", "not_a_server_error", "--phases", "fuzzing", "--max-time", options.seconds]
        # Deleting would take away the objects that the other requests name, and the key itself.
        command += ["--exclude-method", "DELETE", "--max-examples", "15", "--continue-on-failure"]
        sys.exit(subprocess.run(command, cwd=folder).returncode)


if __name__ == "__main__":
    main()
