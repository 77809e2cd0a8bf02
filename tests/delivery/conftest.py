import pytest

from tests.support.calls import freeze


@pytest.fixture
def site(start_site):
    site = freeze(start_site(org_daily_sends=50))
    site.workspace("acme")
    return site


@pytest.fixture
def ann(site):
    return site.member("acme", "ann@example.com")
