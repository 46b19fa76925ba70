"""Downloads and the hub's cache, against a mock hub."""

import fcntl
import json
import os
import random
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from command_line import PATIENCE, Program, Terminal, limit_files_to, token_ids
from huggingface_hub import scan_cache_dir
from mock_hub import MODEL, Hub, hash_of
from reference.checkpoints import write_checkpoint
from reference.granite4_vision import write_model

WEIGHTS = random.Random(0).randbytes(300_000)
NEEDED = {
    "config.json": b"{}",
    "generation_config.json": b'{"eos_token_id": 1}',
    "tokenizer.json": b'{"model": {}}',
    "chat_template.jinja": b"",
    "model.safetensors": WEIGHTS,
}
UNNEEDED = {"README.md": b"# Tiny", "pytorch_model.bin": b"pickle", "adapter.safetensors": b"lora"}
FOLDER_NAME = "models--makers--tiny-1.0"
WEIGHTS_HASH = hash_of("model.safetensors", WEIGHTS)


@pytest.fixture
def felsic(build):
    return Program(build)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = Hub()
    server.publish(NEEDED | UNNEEDED)
    monkeypatch.setenv("HF_ENDPOINT", server.endpoint)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("HF_HUB_OFFLINE")
    monkeypatch.delenv("HF_TOKEN_PATH", raising=False)
    monkeypatch.chdir(tmp_path)
    yield server
    server.close()


@pytest.fixture
def cached(tmp_path):
    """The model's folder in the cache."""
    return tmp_path / "home" / "hub" / FOLDER_NAME


@pytest.fixture
def partial(cached):
    (cached / "blobs").mkdir(parents=True)
    return cached / "blobs" / f"{WEIGHTS_HASH}.incomplete"


@pytest.fixture(scope="module")
def real_files(tmp_path_factory):
    return contents(write_checkpoint("granite", tmp_path_factory.mktemp("granite")))


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def pull(felsic):
    return Path(felsic.json("pull", MODEL)["folder"])


def answer(felsic, model=MODEL):
    return felsic.json("run", model, "What is the total", "--max-tokens", 2)["token_ids"]


def python_hub(code):
    """In another process, because huggingface_hub reads the environment once, on import."""
    command = [sys.executable, "-c", f"from huggingface_hub import *\n{code}"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_pulls_only_the_needed_files_in_the_standard_layout(felsic, hub, cached):
    result = felsic.call("pull", MODEL)
    snapshot = cached / "snapshots" / hub.main
    assert (result.returncode, result.stdout, result.stderr) == (0, f"{snapshot}\n", "")
    assert contents(snapshot) == NEEDED
    assert set(contents(cached / "blobs")) == {hash_of(*file) for file in NEEDED.items()}
    assert os.readlink(snapshot / "model.safetensors") == f"../../blobs/{WEIGHTS_HASH}"
    scan = scan_cache_dir(cached.parent)
    assert not scan.warnings
    assert [(repo.repo_id, repo.refs["main"].commit_hash) for repo in scan.repos] == [
        (MODEL, hub.main)
    ]


def test_a_model_with_its_own_adapter_is_refused_as_its_folder_is(felsic, hub, tmp_path):
    hub.publish(contents(write_model("plain", tmp_path / "m")) | {"adapter_config.json": b"{}"})
    assert "holds adapter_config.json" in felsic.error("run", MODEL, "a")


def test_the_template_for_tools_is_pulled(felsic, hub):
    name = "additional_chat_templates/tool_use.jinja"
    hub.publish(NEEDED | {name: b"tools"})
    assert (pull(felsic) / name).read_bytes() == b"tools"


def test_huggingface_hub_uses_what_felsic_fetched(felsic, hub):
    snapshot = pull(felsic)
    hub.requests.clear()
    found = python_hub(f"print(hf_hub_download({MODEL!r}, 'model.safetensors'))")
    assert found == f"{snapshot}/model.safetensors\n"
    assert hub.downloaded() == set()


def test_felsic_uses_what_huggingface_hub_fetched(felsic, hub):
    python_hub(f"for name in {list(NEEDED)}: hf_hub_download({MODEL!r}, name)")
    hub.requests.clear()
    assert contents(pull(felsic)) == NEEDED
    assert hub.downloaded() == set()


def test_run_pulls_the_shards_and_then_needs_no_network(felsic, hub, cached, real_files):
    hub.publish(real_files | UNNEEDED)
    first = answer(felsic)
    snapshot = cached / "snapshots" / hub.main
    assert contents(snapshot) == real_files
    hub.requests.clear()
    assert answer(felsic) == answer(felsic, snapshot) == first
    assert hub.requests == []


def test_tokenize_pulls_the_tokenizer_and_run_the_rest_of_that_revision(
    felsic, hub, cached, real_files
):
    hub.publish(real_files)
    snapshot = cached / "snapshots" / hub.main
    assert felsic.json("tokenize", MODEL, stdin=b"the total")["ids"] == token_ids("the total")
    assert hub.downloaded() == {"tokenizer.json", "tokenizer_config.json", "config.json"}
    hub.publish(NEEDED)
    answer(felsic)
    assert contents(snapshot) == real_files


@pytest.mark.parametrize(("listed", "status"), [(True, 401), (False, 401), (False, 503)])
def test_another_programs_snapshot_is_used(felsic, hub, cached, real_files, listed, status):
    """It has no marks for absent files. A listing settles it; else the hub is asked once."""
    hub.publish(real_files)
    pull(felsic)
    shutil.rmtree(cached / ".no_exist")
    if listed:
        (cached / "trees").mkdir()
        listing = {"format_version": 1, "files": {name: {} for name in real_files}}
        (cached / "trees" / f"{hub.main}.json").write_text(json.dumps(listing))
    hub.requests.clear()
    hub.statuses = [status]
    assert len(answer(felsic)) == 2
    assert len(hub.requests) == (0 if listed else 1)


def test_offline_mode_uses_the_cache_alone(felsic, hub):
    offline = os.environ | {"HF_HUB_OFFLINE": "True"}
    assert "HF_HUB_OFFLINE" in felsic.error("pull", MODEL, env=offline)
    assert hub.requests == []
    snapshot = pull(felsic)
    hub.requests.clear()
    assert felsic.output("pull", MODEL, env=offline) == f"{snapshot}\n"
    (snapshot / "model.safetensors").unlink()
    assert "model.safetensors is not in the cache" in felsic.error("run", MODEL, "Hi", env=offline)
    assert hub.requests == []


@pytest.mark.parametrize(
    ("variables", "root"),
    [
        ({"HF_HUB_CACHE": "a", "HF_HOME": "b", "XDG_CACHE_HOME": "c"}, "a"),
        ({"HF_HOME": "~/b", "XDG_CACHE_HOME": "c"}, "user/b/hub"),
        ({"HF_HOME": "", "XDG_CACHE_HOME": "c"}, "c/huggingface/hub"),
        ({"HF_HOME": "", "XDG_CACHE_HOME": ""}, "user/.cache/huggingface/hub"),
    ],
)
def test_the_environment_places_the_cache(felsic, hub, tmp_path, variables, root):
    felsic.output("pull", MODEL, env=os.environ | {"HOME": str(tmp_path / "user")} | variables)
    assert contents(tmp_path / root / FOLDER_NAME / "snapshots" / hub.main) == NEEDED


@pytest.mark.parametrize(("variable", "sent"), [("", "hf_saved"), ("hf_given", "hf_given")])
def test_the_token_goes_to_the_hub_alone(felsic, hub, tmp_path, variable, sent):
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "token").write_text("hf_saved\r\n")
    felsic.output("pull", MODEL, env=os.environ | {"HF_TOKEN": variable})
    seen = {(request.on_storage, request.authorization) for request in hub.requests}
    assert seen == {(False, f"Bearer {sent}"), (True, None)}


def test_an_update_fetches_only_what_changed(felsic, hub, cached):
    old = pull(felsic)
    changed = NEEDED | {"config.json": b'{"new": true}'}
    hub.publish(changed)
    hub.requests.clear()
    assert contents(pull(felsic)) == changed
    assert contents(old) == NEEDED
    assert (cached / "refs" / "main").read_text() == hub.main
    assert hub.downloaded() == {"config.json"}


def test_no_update_stays_on_the_cached_revision(felsic, hub):
    old = felsic.output("pull", MODEL, "--no-update")
    assert contents(old.strip()) == NEEDED
    hub.publish(NEEDED | {"config.json": b'{"new": true}'})
    hub.requests.clear()
    assert felsic.output("pull", MODEL, "--no-update") == old and hub.requests == []


def test_a_failed_update_leaves_the_old_revision_in_use(felsic, hub, cached):
    old = pull(felsic)
    hub.publish(NEEDED | {"model.safetensors": WEIGHTS[::-1]})
    hub.on_large = lambda content: bytes(len(content))
    assert "model.safetensors does not match its checksum" in felsic.error("pull", MODEL)
    assert (cached / "refs" / "main").read_text() == old.name
    assert set(contents(cached / "blobs")) == {hash_of(*file) for file in NEEDED.items()}
    assert not (cached / "snapshots" / hub.main / "model.safetensors").is_symlink()


def test_revisions_are_never_mixed(felsic, hub):
    (pull(felsic) / "config.json").unlink()
    hub.headers = {"X-Repo-Commit": "f" * 40}
    assert "config.json is of another revision" in felsic.error("run", MODEL, "Hi")
    hub.commits.clear()
    assert "the cached revision is gone" in felsic.error("run", MODEL, "Hi")


def test_a_small_file_is_checked_too(felsic, hub):
    hub.headers = {"X-Linked-Etag": "0" * 40}
    assert "config.json does not match its checksum" in felsic.error("pull", MODEL)


def test_pull_repairs_a_damaged_file(felsic, hub):
    (pull(felsic) / "model.safetensors").write_bytes(bytes(len(WEIGHTS)))
    assert contents(pull(felsic)) == NEEDED


def test_dropped_connections_resume_for_as_long_as_they_gain(felsic, hub):
    hub.cuts = [1000] * 6
    assert contents(pull(felsic)) == NEEDED
    ranges = [request.range for request in hub.large_requests()]
    assert ranges == [None, *(f"bytes={1000 * n}-" for n in range(1, 7))]


def test_retries_are_bounded_and_the_next_run_resumes(felsic, hub, partial):
    hub.cuts = [5000] + [0] * 50
    assert "model.safetensors did not arrive" in felsic.error("pull", MODEL)
    assert len(hub.large_requests()) == 5
    assert partial.read_bytes() == WEIGHTS[:5000]
    hub.cuts = []
    assert contents(pull(felsic)) == NEEDED
    assert hub.large_requests()[-1].range == "bytes=5000-"


@pytest.mark.parametrize(
    ("left", "takes_ranges", "ranges"),
    [
        pytest.param(WEIGHTS[:700], False, ["bytes=700-"], id="range ignored"),
        pytest.param(bytes(700), True, ["bytes=700-", None], id="wrong"),
        pytest.param(WEIGHTS + b"more", True, [None], id="too long"),
        pytest.param(WEIGHTS, True, [], id="whole"),
    ],
)
def test_what_an_earlier_run_left(felsic, hub, partial, left, takes_ranges, ranges):
    partial.write_bytes(left)
    hub.takes_ranges = takes_ranges
    assert contents(pull(felsic)) == NEEDED
    assert [request.range for request in hub.large_requests()] == ranges
    assert not partial.exists()


def test_a_busy_server_is_asked_again(felsic, hub):
    hub.statuses = [503, 429]
    assert contents(pull(felsic)) == NEEDED


def test_a_second_process_waits_and_does_not_download_again(felsic, hub, cached):
    downloading, proceed = threading.Event(), threading.Event()

    def hold(content):
        downloading.set()
        proceed.wait(PATIENCE)
        return content

    hub.on_large = hold
    with felsic.start("pull", MODEL) as first:
        try:
            assert downloading.wait(PATIENCE)
            lock = cached.parent / ".locks" / FOLDER_NAME / f"{WEIGHTS_HASH}.lock"
            with lock.open() as file, pytest.raises(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            with Terminal(felsic, "pull", MODEL) as second:
                second.expect("waiting for another process")
                proceed.set()
                second.finish()
        finally:
            proceed.set()
    assert first.returncode == 0
    assert len(hub.large_requests()) == 1


def test_a_terminal_sees_the_download(felsic, hub):
    hub.cuts = [1000]
    with Terminal(felsic, "pull", MODEL) as terminal:
        terminal.expect("model.safetensors [")
        assert "/300 kB" in terminal.finish()


@pytest.mark.parametrize(("status", "advice"), [(401, "HF_TOKEN"), (403, "accept its terms")])
def test_refusals_are_explained_and_not_retried(felsic, hub, status, advice):
    hub.statuses = [status]
    message = felsic.error("pull", MODEL)
    assert f"HTTP {status}" in message and advice in message
    assert len(hub.requests) == 1


def test_an_unknown_model_leaves_nothing_behind(felsic, hub, tmp_path):
    message = felsic.error("run", "models/granit", "Hi")
    assert "models/granit is neither a folder nor a model on the hub (HTTP 404)" in message
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("model", ["./missing", "../a/b", "missing", "a/b/c", "a/..", "a/b?c", ""])
def test_a_mistyped_folder_is_not_looked_up(felsic, hub, model):
    assert "no such folder" in felsic.error("pull", model)
    assert hub.requests == []


@pytest.mark.parametrize(
    ("name", "cause"),
    [("model.safetensors", "no safetensors weights"), ("tokenizer.json", "no tokenizer.json")],
)
def test_a_missing_file_is_named(felsic, hub, name, cause):
    del hub.commits[hub.main][name]
    assert cause in felsic.error("pull", MODEL)


@pytest.mark.parametrize("header", ["X-Repo-Commit", "X-Linked-Etag"])
def test_a_hash_cannot_be_a_path(felsic, hub, tmp_path, header):
    hub.headers = {header: "../../../" + "a" * 31}
    assert "no valid commit and checksum" in felsic.error("pull", MODEL)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "shards", [{"w": "../../out.safetensors"}, {"w": "pytorch_model.bin"}, {"w": None}, {}, []]
)
def test_the_index_names_only_safetensors_beside_it(felsic, hub, shards):
    files = hub.commits[hub.main]
    del files["model.safetensors"]
    files["model.safetensors.index.json"] = json.dumps({"weight_map": shards}).encode()
    assert "must name .safetensors files beside it" in felsic.error("pull", MODEL)
    assert hub.requests[-1].name == "model.safetensors.index.json"


def test_a_body_longer_than_the_file_is_cut_off(felsic, hub):
    hub.on_large = lambda content: content * 2
    assert "not part of model.safetensors" in felsic.error("pull", MODEL)


def test_too_little_disk_is_found_before_the_download(felsic, hub):
    hub.headers = {"X-Linked-Size": 10**18}
    assert "not enough disk space" in felsic.error("pull", MODEL)
    assert hub.large_requests() == []


def test_a_failed_write_is_reported_and_resumed_later(felsic, hub, partial):
    message = felsic.error("pull", MODEL, preexec_fn=limit_files_to(100_000))
    assert f"cannot write {partial}: File too large" in message
    assert contents(pull(felsic)) == NEEDED
    assert [request.range for request in hub.large_requests()] == [None, "bytes=100000-"]


def test_a_killed_pull_shows_no_model_and_the_next_finishes_it(felsic, hub, partial, monkeypatch):
    resuming, proceed = threading.Event(), threading.Event()

    def hold_the_rest(content):
        if hub.large_requests()[-1].range:
            resuming.set()
            proceed.wait(PATIENCE)
        return content

    hub.on_large, hub.cuts = hold_the_rest, [100_000]
    with felsic.start("pull", MODEL) as killed:
        try:
            assert resuming.wait(PATIENCE)
        finally:
            killed.kill()
            killed.wait()
            proceed.set()
    with monkeypatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        assert "HF_HUB_OFFLINE" in felsic.error("run", MODEL, "x")
    assert contents(pull(felsic)) == NEEDED and not partial.exists()
    assert hub.large_requests()[-1].range == "bytes=100000-"
