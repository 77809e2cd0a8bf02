import shlex
from urllib.parse import urlsplit

import pytest
from sqlalchemy import select

from tests.support.commands import ROOT, running, tidings
from tests.support.databases import sqlite_only
from tests.support.ports import eventually, free_port
from tests.support.site import Visitor
from webapp import worker
from webapp.infra.installation import open_database
from webapp.infra.settings import Settings
from webapp.jobs.models import jobs
from webapp.jobs.queue import enqueue


def test_operator_key_prints_a_working_key_alone(site, storage):
    done = tidings(storage, "operator-key", "Boss@Example.com")
    [key] = done.stdout.split()
    assert (done.returncode, done.stdout) == (0, key + "\n")
    assert site.api(key).post("/workspaces", json={"slug": "a", "name": "A", "kind": "org"}).status_code == 201


def test_login_prints_a_link_that_signs_in_once(site, storage):
    [link] = tidings(storage | {"public_url": site.url}, "login", "ann@example.com").stdout.split()
    assert link.startswith(site.url)
    for signs_in in (True, False):
        visitor = site.visitor()
        visitor.submit(urlsplit(link).path)
        assert ("tidings_session" in visitor.cookies) is signs_in


@pytest.mark.parametrize(
    ("settings", "arguments", "said"),
    [
        ({"daily_cap": "many"}, ["migrate"], "tidings: TIDINGS_DAILY_CAP: "),
        ({}, ["login", "ann"], "“ann” is not an e-mail address"),
    ],
)
def test_a_mistake_gets_a_sentence(tmp_path, settings, arguments, said):
    done = tidings({"data_dir": tmp_path} | settings, *arguments)
    assert done.returncode != 0
    assert said in done.stderr
    assert "Traceback" not in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("arguments", [["public-key"], ["login", "ann@example.com"]])
def test_the_wrong_folder_gets_no_new_installation(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    done = tidings({}, *arguments)
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (1, "", [])
    assert "Set TIDINGS_DATA_DIR" in done.stderr


@sqlite_only
def test_a_taken_port_gets_a_sentence(site, storage):
    done = tidings(storage, "serve", "--port", str(urlsplit(site.url).port))
    assert done.returncode == 1
    assert "Choose another with --port" in done.stderr


def test_the_procfile_works(storage):
    lines = dict(line.split(": ", 1) for line in (ROOT / "Procfile").read_text().splitlines())
    assert list(lines) == ["release", "web", "worker"]
    with running(shlex.split(lines["release"]), storage) as release:
        assert release.wait(90) == 0

    db = open_database(Settings(**storage))
    with db.write() as tx:
        enqueue(tx, worker.TIDY, {})
        waiting = select(jobs).filter_by(id=tx.run(select(jobs.c.id)).scalar_one())

    def is_done():
        with db.read() as tx:
            return tx.count(waiting) == 0

    with running(shlex.split(lines["worker"]), storage) as process:
        assert "running" in process.stdout.readline()
        eventually(is_done)
    assert process.returncode == 0
    db.engine.dispose()

    # A platform needs every interface; a test stays on loopback.
    assert "--host 0.0.0.0" in lines["web"]
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with running(shlex.split(lines["web"].replace("0.0.0.0", "127.0.0.1")), storage, PORT=str(port)) as web:
        assert url in web.stdout.readline()
        with Visitor(url) as visitor:
            assert visitor.get("/healthz").json() == {"status": "ok"}
