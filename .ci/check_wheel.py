"""Builds the wheel, installs it away from the checkout, and uses what `tidings serve` serves there."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx2

from tests.support.commands import ROOT, running

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    install = ["install", "--no-compile", "--constraint", ROOT / "requirements.txt", *folder.glob("*.whl")]
    subprocess.run([*pip, "--python", folder / "venv/bin/python", *install], check=True)

    with running(
        [folder / "venv/bin/tidings", "serve", "--port", "0"], {"data_dir": folder / "data"}, folder
    ) as server:
        url = server.stdout.readline().split()[-1]
        page = httpx2.get(f"{url}/sign-in", timeout=60).raise_for_status().text
        files = re.findall(r'"(/static/[^"]+)"', page)
        assert files, "The page names no static file."
        for path in files:
            httpx2.get(url + path).raise_for_status()
        # It has looked for an operator in its tables, so it has migrated.
        assert "operator" in server.stdout.readline()
print("The wheel installs, migrates and serves.")
