pytest_plugins = [
    "tests.support.browser",
    "tests.support.databases",
    "tests.support.providers",
    "tests.support.receiver",
    "tests.support.site",
    "tests.support.smtp",
]
