import pytest

from bench.installation import OPERATOR
from webapp.accounts import keys
from webapp.infra.installation import open_database
from webapp.infra.settings import Settings


@pytest.fixture
def db(storage):
    """The test's own way into the installation, beside the server's."""
    db = open_database(Settings(**storage))
    yield db
    db.engine.dispose()


@pytest.fixture
def operator_key(db):
    with db.write() as tx:
        return keys.issue_operator_key(tx, OPERATOR)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"
