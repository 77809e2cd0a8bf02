import pytest

from tests.support.calls import freeze


@pytest.fixture
def site(start_site, smtp):
    """An expert, Eve, whose workspace has a mail server and a clock that stands still."""
    site = freeze(start_site(smtp_url=smtp.url))
    site.workspace("clinic", "expert", "The Clinic")
    site.eve = site.member("clinic", "eve@example.com", "admin")
    site.settle()
    return site
