"""`make test-installs`: the wheel and the .deb, each in a bare Debian, and pip from git."""

import platform
import shutil
import subprocess
import sys

import pytest
from command_line import Program
from conftest import ROOT

from packages import QUESTION, write_job

ASK = f"""
import felsic, sys
print(felsic.Model(sys.argv[1]).chat({QUESTION!r}, images=sys.argv[2]))
"""
JOB = "/job/model", "/job/page.pdf"


def output(*words, **options):
    return subprocess.check_output(words, **options).decode()


@pytest.fixture
def job(tmp_path):
    return write_job(tmp_path / "job")


@pytest.fixture
def expected(build, job):
    answer = Program(build).output("run", job[0], "-i", job[1], QUESTION)
    assert answer.strip()
    return answer


@pytest.fixture
def bare_system(tmp_path, job):
    """Makes this release of Debian with only the given packages, and returns a way to run in it."""
    root = tmp_path / "root"

    def make(*packages):
        release = platform.freedesktop_os_release()["VERSION_CODENAME"]
        included = [f"--include={package}" for package in packages]
        hook = "--hook-dir=/usr/share/mmdebstrap/hooks/file-mirror-automount"
        output("mmdebstrap", "--quiet", "--variant=essential", hook, *included, release, root)
        shutil.copytree(tmp_path / "job", root / "job")
        inside = "unshare", "--fork", "--pid", "--mount-proc", f"--root={root}"
        return lambda *words: output(*inside, "env", "-i", "PATH=/usr/bin", *words)

    yield make
    shutil.rmtree(root, ignore_errors=True)


def test_the_wheel(bare_system, expected, tmp_path):
    (wheel,) = (ROOT / "dist").glob("*.whl")
    wheels = tmp_path / "job/wheels"
    output("/usr/bin/python3", "-m", "venv", tmp_path / "downloader")
    output(tmp_path / "downloader/bin/pip", "download", "--dest", wheels, wheel)
    run = bare_system("python3-venv", "poppler-utils")
    assert "json-c" not in run("dpkg-query", "--show")
    run("python3", "-m", "venv", "/venv")
    run("/venv/bin/pip", "install", "--no-index", "--find-links=/job/wheels", "felsic")
    assert run("/venv/bin/python", "-c", ASK, *JOB) == expected
    assert run("/venv/bin/felsic", "run", JOB[0], "-i", JOB[1], QUESTION) == expected


def test_the_deb_and_the_c_example(bare_system, expected):
    (deb,) = (ROOT / "dist").glob("*.deb")
    run = bare_system(deb, "gcc", "libc6-dev", "pkg-config")
    assert run("felsic", "run", JOB[0], "-i", JOB[1], QUESTION) == expected
    example = "/usr/share/doc/felsic/examples/answer.c"
    run("cc", example, *run("pkg-config", "--cflags", "--libs", "felsic").split(), "-o", "/answer")
    assert run("/answer", *JOB) == expected


def test_pip_builds_the_last_commit(job, expected, tmp_path):
    output(sys.executable, "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv/bin"
    output(programs / "pip", "install", f"git+{ROOT.as_uri()}")
    clean = {"cwd": tmp_path, "env": {"PATH": "/usr/bin"}}
    assert output(programs / "python", "-c", ASK, *job, **clean) == expected
    assert output(programs / "felsic", "run", job[0], "-i", job[1], QUESTION, **clean) == expected
