"""A failed allocation changes nothing, or is named. FELSIC_EVERY_ALLOCATION=1 tries each site."""

import functools
import os
import random

import pytest
from allocations import JOBS, build_allocator

SAMPLE = 6


@pytest.fixture(scope="module")
def jobs(build, tmp_path_factory):
    allocator = build_allocator(tmp_path_factory.mktemp("allocator"))

    @functools.cache
    def job_and_faults(name):
        job = JOBS[name](build, allocator, tmp_path_factory.mktemp(name))
        return job, job.faults()

    return job_and_faults


def noticed(job, faults):
    count = 0
    for fault in faults:
        print(fault)  # `addr2line -f -e felsic` names its offsets
        count += job.check(fault)
    return count


@pytest.mark.parametrize("name", JOBS)
def test_felsics_own_allocations(jobs, name):
    job, faults = jobs(name)
    own = [fault for fault in faults if fault.startswith("own:")]
    if not os.environ.get("FELSIC_EVERY_ALLOCATION"):
        own = random.Random(0).sample(own, SAMPLE)
    assert noticed(job, own)


def test_no_memory_for_the_tower_or_the_cache_is_a_503_and_the_server_goes_on(jobs):
    job, faults = jobs("request")
    for fault in faults:
        if fault.startswith("own:mmap") and fault.endswith(" 0"):
            job.check(fault)
            assert job.server.process.returncode == 0
    assert any("image" in message for message in job.refusals), job.refusals


def test_json_that_cannot_grow_loses_no_text(jobs, sanitized):
    if sanitized:
        pytest.skip("json-c leaks what it was adding")
    job, faults = jobs("text")
    assert noticed(job, [fault for fault in faults if fault.startswith("library:realloc")])
