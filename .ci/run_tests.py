"""Runs `make test` against one private PostgreSQL server, and fails if any test was skipped."""

import os
import subprocess
import sys
import tempfile
from xml.etree import ElementTree

from tests.support.databases import Cluster

with Cluster() as cluster, tempfile.TemporaryDirectory() as folder:
    report = f"{folder}/report.xml"
    environment = os.environ | {"TEST_POSTGRES_URL": cluster.url}
    if failure := subprocess.call(["make", "test", f"ARGS=--junitxml={report}"], env=environment):
        sys.exit(failure)
    if skipped := [case.get("name") for case in ElementTree.parse(report).iterfind(".//testcase[skipped]")]:
        sys.exit(f"Every test must run here, but these were skipped: {', '.join(skipped)}")
