"""The packed-weight cache: used when it is sound, and otherwise only a cost in time."""

import fcntl
import os
import random

import numpy as np
import pytest
from command_line import Program, limit_files_to
from reference.checkpoints import write_checkpoint
from reference.programs import Felsic

TEXT = "The total is 42, due on receipt."


def entries(cache):
    return set(cache.iterdir()) - {cache / "checksums"}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "new" / "cache"
    monkeypatch.setenv("FELSIC_CACHE", str(folder))
    return folder


@pytest.fixture
def model(tmp_path):
    return write_checkpoint("granite", tmp_path / "model")


@pytest.fixture
def logits(build, model, cache):
    return lambda precision="q8": Felsic(build, model, precision).logits(TEXT)


@pytest.mark.parametrize("precision", ["q8", "q4", "bf16"])
def test_a_second_load_reuses_the_file(logits, cache, model, precision):
    files = sorted(model.iterdir())
    first = logits(precision)
    [entry] = entries(cache)
    inode = entry.stat().st_ino
    os.utime(entry, (0, 0))
    assert np.array_equal(logits(precision), first)
    assert entry.stat().st_ino == inode and entry.stat().st_mtime > 0
    assert sorted(model.iterdir()) == files


def test_f32_is_never_cached(logits, cache):
    logits("f32")
    assert not cache.exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-1],
        lambda data: data[: len(data) // 2],
        lambda data: b"",
        lambda data: bytes(len(data)),
        lambda data: data[:1000] + bytes(len(data) // 8) + data[1000 + len(data) // 8 :],
    ],
)
def test_a_damaged_file_is_rebuilt(logits, cache, damage):
    first = logits()
    [entry] = entries(cache)
    sound = entry.read_bytes()
    entry.write_bytes(damage(sound))
    assert np.array_equal(logits(), first)
    assert entry.read_bytes() == sound


def test_one_flipped_bit_is_found_even_with_the_times_put_back(logits, cache):
    first = logits()
    [entry] = entries(cache)
    sound = entry.read_bytes()
    for offset in random.Random(0).sample(range(len(sound)), 4):
        times = entry.stat().st_atime_ns, entry.stat().st_mtime_ns
        with open(entry, "r+b") as file:
            os.pwrite(file.fileno(), bytes([sound[offset] ^ 1]), offset)
        os.utime(entry, ns=times)
        assert np.array_equal(logits(), first) and entry.read_bytes() == sound


def test_a_file_of_many_pieces_is_checked_alike_by_any_threads(build, cache, tmp_path):
    def widen(checkpoint):
        checkpoint.files["config.json"]["intermediate_size"] *= 40
        for name, values in checkpoint.tensors.items():
            if ".mlp." in name:
                checkpoint.tensors[name] = np.repeat(values, 40, int("down_proj.weight" in name))

    model = write_checkpoint("granite", tmp_path / "wide", widen)

    def load(threads):
        Program(build).output("run", model, "x", "--max-tokens", 1, "--threads", threads)
        [entry] = entries(cache)
        return entry, entry.stat().st_ino

    entry, inode = load(3)
    sound, piece = entry.read_bytes(), 8 << 20
    assert len(sound) > 2 * piece
    (cache / "checksums").write_bytes(b"\xff" * 2**18)
    assert load(1) == (entry, inode)
    entry.write_bytes(sound[piece : 2 * piece] + sound[:piece] + sound[2 * piece :])
    load(2)
    assert entry.read_bytes() == sound


def test_weights_changed_in_place_are_packed_again(build, logits, model, tmp_path):
    def negate(checkpoint):
        checkpoint.tensors["model.layers.0.mlp.up_proj.weight"] *= -1

    before = logits()
    changed = write_checkpoint("granite", tmp_path / "changed", negate)
    for shard in model.glob("*.safetensors"):
        times = shard.stat().st_atime_ns, shard.stat().st_mtime_ns
        shard.write_bytes((changed / shard.name).read_bytes())
        os.utime(shard, ns=times)
    assert np.array_equal(logits(), Felsic(build, changed, "q8").logits(TEXT))
    assert not np.array_equal(logits(), before)


def test_a_cache_that_cannot_be_written_changes_nothing(build, model, cache, monkeypatch):
    def answer(**options):
        return Program(build).json("run", model, TEXT, "--max-tokens", 8, **options)["token_ids"]

    on_a_full_disk = answer(preexec_fn=limit_files_to(4096))
    assert not any(cache.glob("*"))
    assert answer() == on_a_full_disk
    monkeypatch.setenv("FELSIC_CACHE", str(model / "config.json" / "cache"))
    assert answer() == on_a_full_disk


def test_the_cap_evicts_the_least_recently_used_and_only_our_files(logits, cache, monkeypatch):
    cache.mkdir(parents=True)
    names = ["notes.txt", "a" * 16 + ".packed.draft1", "b" * 16 + ".packed", "c" * 16 + ".packed"]
    for age, name in enumerate(names):
        with open(cache / name, "wb") as file:
            file.truncate(600_000_000)
        os.utime(cache / name, (age, age))
    monkeypatch.setenv("FELSIC_CACHE_GB", "1")
    logits()
    assert [(cache / name).exists() for name in names] == [True, False, False, True]
    assert len(entries(cache)) == 3


def test_a_cap_of_zero_turns_it_off(logits, cache, monkeypatch):
    monkeypatch.setenv("FELSIC_CACHE_GB", "0")
    logits()
    assert not cache.exists()


def test_two_processes_may_pack_at_once(build, model, cache):
    runs = [Program(build).start("run", model, TEXT, "--max-tokens", 8) for _ in range(4)]
    answers = {run.communicate()[0] for run in runs}
    assert [run.returncode for run in runs] == [0] * 4 and len(answers) == 1
    assert len(entries(cache)) == 1


def test_a_killed_writers_draft_goes_and_a_living_ones_stays(logits, cache):
    first = logits()
    [entry] = entries(cache)
    sound = entry.read_bytes()
    killed, living = (cache / f"{entry.name}.{ending}" for ending in ("killed", "living"))
    entry.unlink()
    for draft in killed, living:
        draft.write_bytes(sound[: len(sound) // 2])
    with open(living) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert np.array_equal(logits(), first)
    assert entries(cache) == {entry, living} and entry.read_bytes() == sound
