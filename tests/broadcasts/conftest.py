import pytest

from tests.broadcasts.sending import START, stand_at


@pytest.fixture
def site(start_site):
    """An org and an expert, on a clock that stands still."""
    site = stand_at(start_site(), START)
    site.workspace("acme")
    site.workspace("coach", "expert")
    return site
