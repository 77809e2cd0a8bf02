import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.commands import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize(
    ("file", "extra"), [("requirements.txt", []), ("requirements-dev.txt", PROJECT["optional-dependencies"]["dev"])]
)
def test_every_dependency_is_pinned_within_its_range(file, extra):
    pins = [Requirement(line) for line in (ROOT / file).read_text().splitlines()]
    assert not any(pin.url for pin in pins)
    for wanted in map(Requirement, PROJECT["dependencies"] + extra):
        versions = [next(iter(pin.specifier)).version for pin in pins if pin.name == canonicalize_name(wanted.name)]
        assert versions, f"{wanted.name} is not in {file}: run make lock"
        assert all(version in wanted.specifier for version in versions)
