import gc

pytest_plugins = [
    "tests.support.browser",
    "tests.support.databases",
    "tests.support.providers",
    "tests.support.receiver",
    "tests.support.site",
    "tests.support.smtp",
]


def pytest_collection_finish():
    """Most tests build a whole application, and with the default thresholds spend a third of that time collecting."""
    gc.freeze()
    gc.set_threshold(50_000, 5, 5)
