"""`make test-ray`: two workers on this machine give the records of `felsic batch`."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

# Ray reads these on import. The second makes it use loopback, without looking for a route out.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

import felsic.ray
import psutil
import pytest
import ray
from command_line import Program
from pdf_files import pdf, text_page

from packages import write_job

OPTIONS = {"task": "describe", "temperature": 1}
WORDS = "--task=describe", "--temperature=1"


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    links = [name for name, link in psutil.net_if_stats().items() if link.isup]
    assert links == ["lo"], "run this through `make test-ray`"
    # Without this file, Ray asks the clouds' metadata addresses where it is, statistics or not.
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=2**27)
        yield
        ray.shutdown()


@pytest.fixture(scope="module")
def job(build, tmp_path_factory):
    """A model, a folder of 200 pages and a broken file, and the command's records of them."""
    folder = tmp_path_factory.mktemp("job")
    model, scans = write_job(folder)[0], folder / "scans"
    scans.mkdir()
    (scans / "broken.png").write_bytes(b"\x89PNG")
    for file in range(10):
        pages = [text_page(f"{file}.{page}", width=300, height=100) for page in range(20)]
        (scans / f"{file}.pdf").write_bytes(pdf(*pages))
    Program(build).call("batch", model, scans, "-o", folder / "out.jsonl", *WORDS)
    lines = (folder / "out.jsonl").read_bytes().decode().split("\n")[:-1]
    assert len(lines) == 201 and len({json.loads(line).get("text") for line in lines}) > 20
    return model, scans, sorted(lines)


def watch_workers(finished, kills):
    """Returns those of this test's workers that were seen drawing a page. Can kill the first."""
    seen = set()
    while len(seen) < 2 and not finished.wait(0.02):
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                worker = process.parent()
                if process.name() == "pdftoppm" and worker and "_Felsic" in str(worker.cmdline()):
                    if kills and not seen:
                        worker.kill()
                    seen.add(worker.pid)
    return seen


@pytest.mark.parametrize("kills", [False, True])
def test_the_records_are_the_commands(job, kills):
    model, scans, expected = job
    dataset = felsic.ray.batch(model, scans, actors=2, threads=1, **OPTIONS)
    finished = threading.Event()
    with ThreadPoolExecutor() as pool:
        workers = pool.submit(watch_workers, finished, kills)
        try:
            rows = dataset.take_all()
        finally:
            finished.set()
    assert sorted(row["record"] for row in rows) == expected
    assert all(json.loads(row["record"])["page"] == row["page"] for row in rows)
    assert len(workers.result()) >= 2


def test_no_pages_give_no_rows(job, tmp_path):
    assert felsic.ray.batch(job[0], tmp_path, actors=2, threads=1).take_all() == []
