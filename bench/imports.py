"""Times importing 16,000 and 160,000 people through REST, each into a new server on SQLite.

Run it as `python bench/imports.py`. It fails if ten times the people take over twelve times as long.
"""

import os
import resource
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import httpx2

SIZES = (16_000, 160_000)
MAX_GROWTH = 12
PATIENCE_SECONDS = 600
TIDINGS = [sys.executable, "-m", "webapp"]


def staff_list(size: int) -> str:
    return "email,name,groups\n" + "".join(f"p{n}@example.com,Person {n},Team {n % 40}\n" for n in range(size))


def wait_until(condition) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(httpx2.ConnectError):
            if condition():
                return
        time.sleep(0.1)
    sys.exit("The server did not finish in time.")


def import_people(api: httpx2.Client, size: int) -> float:
    wait_until(lambda: api.post("/workspaces", json={"slug": "acme", "name": "Acme", "kind": "org"}).raise_for_status())
    content, started = staff_list(size), time.perf_counter()
    path = "/imports/" + api.post("/workspaces/acme/imports", content=content).raise_for_status().json()["id"]
    wait_until(lambda: api.get(path).json()["state"] != "running")
    seconds = time.perf_counter() - started
    if (outcome := api.get(path).json())["added"] != size:
        sys.exit(f"The import fell short: {outcome}")
    return seconds


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(size: int) -> tuple[float, float]:
    """The import's seconds, and the CPU seconds of the server's whole life."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        env = {name: value for name, value in os.environ.items() if not name.startswith(("TIDINGS_", "DATABASE_URL"))}
        env |= {"TIDINGS_DATA_DIR": folder, "TIDINGS_REQUESTS_PER_MINUTE": "0"}
        key = subprocess.check_output([*TIDINGS, "operator-key", "operator@example.com"], env=env, text=True).strip()
        headers, before = {"Authorization": f"Bearer {key}"}, children_cpu()
        with (
            subprocess.Popen([*TIDINGS, "serve", "--port", str(port)], env=env, stdout=subprocess.DEVNULL) as server,
            httpx2.Client(base_url=f"http://127.0.0.1:{port}/api/v1", headers=headers, timeout=PATIENCE_SECONDS) as api,
        ):
            try:
                seconds = import_people(api, size)
            finally:
                server.terminate()
        return seconds, children_cpu() - before


def main() -> None:
    _, start_up_cpu = measure(1)
    results = []
    for size in SIZES:
        seconds, cpu = measure(size)
        results.append((seconds, cpu - start_up_cpu))
        print(f"{size:>7,} people: {seconds:.1f} s, {cpu - start_up_cpu:.1f} s of server CPU", flush=True)
    growth, cpu_growth = (large / small for small, large in zip(*results, strict=True))
    print(f"Time grew {growth:.1f} times, and CPU time {cpu_growth:.1f} times.")
    if growth > MAX_GROWTH:
        sys.exit(f"Time may grow at most {MAX_GROWTH} times.")


if __name__ == "__main__":
    main()
