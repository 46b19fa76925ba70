"""The commands' arguments, input, output and exit codes. test_parity.py checks the arithmetic."""

import functools
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command_line import (
    LONG_CONTEXT,
    PATIENCE,
    Program,
    Terminal,
    chat_text,
    lengthen_context,
    limit_files_to,
    token_ids,
)
from reference import cases
from reference.checkpoints import IMAGE_TOKEN, TOKENIZER, VOCAB_SIZE, write_checkpoint

QUESTION = "What is the total of the invoice?"
TEXT = "The invoice total is 20 €.\r\n\tRow 2 of the page: naïve 日本語 😀 and the rest.\n"
BOM = b"\xef\xbb\xbf"
SHORT = "--max-tokens", 12, "--ignore-eos"


@pytest.fixture(scope="module")
def felsic(build):
    return Program(build)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return functools.cache(lambda name: write_checkpoint(name, tmp_path_factory.mktemp(name)))


@pytest.fixture
def model(models):
    return models("llama")


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return cases.write_images(tmp_path_factory.mktemp("images"))


@pytest.fixture
def text_file(tmp_path):
    (tmp_path / "text").write_bytes(TEXT.encode())
    return tmp_path / "text"


@pytest.fixture
def answer(felsic, model):
    return lambda *options: felsic.json("run", model, QUESTION, *SHORT, *options)


def test_version_and_overview(felsic):
    assert re.fullmatch(r"felsic \d+\.\d+\.\d+\n", felsic.output("--version"))
    listed = re.findall(r"^  (\w+)  ", felsic.output("--help"), re.MULTILINE)
    assert listed == ["run", "batch", "score", "tokenize", "inspect", "bench", "serve", "pull"]


def test_the_manual_and_the_help_have_the_same_options(felsic):
    docs = Path(__file__).parent.parent / "docs"
    manual = "".join(
        (docs / f"{page}.md").read_text() for page in ("command-line", "server", "batch")
    )
    helps = [overview := felsic.output("--help")]
    helps += [felsic.output(name, "-h") for name in re.findall(r"^  (\w+)  ", overview, re.M)]
    option = re.compile(r"--[a-z][a-z-]+")
    assert set(option.findall("".join(helps))) == set(option.findall(manual))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "a command is needed"),
        ("walk m", "no command 'walk'"),
        ("run", "needs a MODEL"),
        ("score m", "needs a TEXTFILE"),
        ("run m two words", "put the prompt in quotes"),
        ("inspect m --image 640", "WIDTHxHEIGHT or an image file"),
        ("inspect m --image 0x5", "from 1 to 1000000"),
        ("run m --tp 2", "no option --tp"),
        ("pull m more", "unexpected argument 'more'"),
        ("run m --temp 1", "no option --temp "),
        ("run m --against f32", "run has no option --against"),
        ("run m -i", "-i needs a value"),
        ("run m --json=yes", "takes no value"),
        ("run m --stop=", "cannot be empty"),
        ("run m --precision q3", "q8, bf16, f32 or q4, not 'q3'"),
        ("run m --cpu sse", "portable, avx2, avxvnni, avx512 or neon"),
        ("run m --threads 0", "from 1 to 1024"),
        ("run m --top-p 1.5", "from 0 to 1"),
        ("run m --raw --system Hi", "does not go with"),
        ("bench m -i page --prompt-tokens 3", "does not go with"),
        *(
            (f"run m --max-tokens={number}", "--max-tokens takes a whole number")
            for number in ("", "-1", "3x", "1.5", "1e3", "0x10", "2147483648")
        ),
        *(
            (f"run m --temperature={number}", "--temperature takes a number")
            for number in ("", "-0.1", "nan", "inf", "1e999", "0,7", "1.2.3")
        ),
        *((f"run m --seed={number}", "--seed takes") for number in ("", "-1", "7s", 2**64)),
    ],
)
def test_a_wrong_call_exits_2(felsic, line, cause):
    assert cause in felsic.error(*line.split(), status=2)


@pytest.mark.parametrize("text", [TEXT, "", "a\0b c", "<image><|end_of_text|>", "\ufeffinner" * 2])
def test_tokenize_drops_one_bom_and_nothing_else(felsic, model, tmp_path, text):
    (tmp_path / "tokenizer.json").write_bytes((model / "tokenizer.json").read_bytes())
    (tmp_path / "text").write_bytes(BOM + text.encode())
    ids = token_ids(text)
    assert felsic.json("tokenize", tmp_path, tmp_path / "text") == {"ids": ids}
    plain = felsic.output("tokenize", tmp_path, stdin=BOM + text.encode())
    assert plain == " ".join(map(str, ids)) + "\n"


def test_long_input_is_read_whole(felsic, model):
    text = TEXT * 2000
    assert felsic.json("tokenize", model, "-", stdin=text.encode())["ids"] == token_ids(text)


@pytest.mark.parametrize("command", [["run"], ["tokenize"], ["score", "-"]])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TEXT.encode("utf-16"), "UTF-16"),
        (TEXT.encode("utf-16-le"), "UTF-16"),
        (TEXT.encode("utf-16-be"), "UTF-16"),
        ("naïve".encode("latin-1"), "UTF-8 (byte 0xef at offset 2)"),
        ("a€".encode()[:-1], "UTF-8 (byte 0xe2 at offset 1)"),
    ],
    ids=["bom", "le", "be", "latin-1", "cut"],
)
def test_other_encodings_are_refused_before_the_model_is_sought(felsic, command, content, cause):
    assert cause in felsic.error(command[0], "./no-model", *command[1:], stdin=content)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run"], "the prompt is empty"),
        (["run", b"caf\xe9"], "the prompt: not valid UTF-8"),
        (["run", "Hi", "--system", b"\xff"], "--system: not valid UTF-8"),
        (["run", "Hi", "-i", "no\npage.png"], "no page.png: No such file"),
        (["run", "Hi", "-i", "text"], "text: "),
        (["bench", "-i", "."], ".: Is a directory"),
        (["score", "absent"], "absent: No such file"),
        (["score", "-"], "the text is empty"),
        (["score", "text", "--logits", "absent/out.npy"], "cannot write absent/out.npy"),
        (["score", "text", "--logits", "."], "cannot write .: Is a directory"),
    ],
)
def test_bad_input_is_refused_before_the_model_is_sought(felsic, text_file, words, cause):
    assert cause in felsic.error(words[0], "./no-model", *words[1:], cwd=text_file.parent)


def test_a_file_is_not_a_model(felsic, model):
    assert "is a file" in felsic.error("run", model / "config.json", "Hi")


def test_run_streams_the_text_that_json_reports(felsic, model, answer):
    result, streamed = answer(), felsic.call("run", model, QUESTION, *SHORT)
    assert streamed.stdout == result["text"] + "\n"
    assert streamed.stderr == "felsic: the answer was cut at 12 tokens (--max-tokens)\n"
    assert result["text"] == TOKENIZER.decode(result["token_ids"])
    assert (len(result["token_ids"]), result["finish_reason"]) == (12, "length")
    assert result["prompt_tokens"] == len(token_ids(chat_text(("user", QUESTION))))
    assert result["timings"]["first_token_s"] >= result["timings"]["prefill_s"] > 0


def test_run_reads_stdin_only_without_a_prompt(felsic, model, answer):
    ids = answer()["token_ids"]
    assert felsic.json("run", model, *SHORT, stdin=BOM + QUESTION.encode())["token_ids"] == ids
    assert felsic.json("run", model, QUESTION, *SHORT, stdin=b"\xff")["token_ids"] == ids


@pytest.mark.parametrize("piped", [b"a list", b"a list\n", BOM + b"a list\n"])
def test_stdin_goes_before_the_prompt_on_request(felsic, model, piped):
    whole = felsic.json("run", model, "a list\n\n" + QUESTION, *SHORT)
    found = felsic.json("run", model, "--stdin", QUESTION, *SHORT, stdin=piped)
    assert found | {"timings": 0, "seed": 0} == whole | {"timings": 0, "seed": 0}


@pytest.mark.parametrize("waiting", [b"", b"the next line of a script's loop\n"])
def test_an_open_stdin_is_left_alone_and_text_in_it_is_noted(felsic, model, waiting):
    theirs, ours = os.pipe()
    os.write(ours, waiting)
    with felsic.start("run", model, QUESTION, *SHORT, stdin=theirs) as process:
        assert process.wait(PATIENCE) == 0
        assert (b"--stdin" in process.stderr.read()) == bool(waiting)
    os.close(ours)
    with open(theirs, "rb") as rest:
        assert rest.read() == waiting


@pytest.mark.parametrize("words", [["- milk"], ["-5"], ["--help me out"], ["--", "--json"]])
def test_a_prompt_may_start_with_a_dash(felsic, model, words):
    result = json.loads(felsic.output("run", "--json", "--raw", "--max-tokens=1", model, *words))
    assert result["prompt_tokens"] == len(token_ids(words[-1]))


def test_system_and_user_messages_fill_the_template(felsic, model):
    system = 'Say "20" \\ only.'
    chat = felsic.json("run", model, TEXT, "--system", system, *SHORT)
    raw = felsic.json("run", model, "--raw", chat_text(("system", system), ("user", TEXT)), *SHORT)
    assert (chat["prompt_tokens"], chat["token_ids"]) == (raw["prompt_tokens"], raw["token_ids"])


def test_images_come_before_the_question_in_order(felsic, models, images):
    run = "run", models("vision"), "-i", images["small"], "--image", images["landscape"], *SHORT
    parts = [{"type": "image"}, {"type": "image"}, {"type": "text", "text": QUESTION}]
    chat, raw = felsic.json(*run, QUESTION), felsic.json(*run, "--raw", chat_text(("user", parts)))
    assert (chat["prompt_tokens"], chat["token_ids"]) == (raw["prompt_tokens"], raw["token_ids"])


def test_a_text_model_refuses_an_image(felsic, model, images):
    assert "image" in felsic.error("run", model, QUESTION, "-i", images["small"])


def test_the_context_cuts_an_answer_and_refuses_a_prompt(felsic, model):
    count = len(token_ids(QUESTION))
    run = "run", model, QUESTION, "--raw", "--ignore-eos", "--json", "--context"
    result = felsic.call(*run, count + 5)
    assert json.loads(result.stdout)["finish_reason"] == "length"
    assert f"end of the context, {count + 5} tokens" in result.stderr
    assert {str(count), str(count - 1)} <= set(re.findall(r"\d+", felsic.error(*run, count - 1)))


def test_the_seed_is_random_reported_and_repeatable(answer):
    first, second = answer("--temperature", 5), answer("--temperature", 5)
    assert first["seed"] != second["seed"] and first["token_ids"] != second["token_ids"]
    assert answer("--temperature", 5, "--seed", first["seed"])["token_ids"] == first["token_ids"]
    assert answer("--seed", 2**64 - 1)["seed"] == 2**64 - 1


@pytest.mark.parametrize("option", ["--top-k=1", "--top-p=0.0001", "--min-p=1"])
def test_the_narrowest_filter_is_greedy(answer, option):
    assert answer("--temperature=5", "--seed=1", option)["token_ids"] == answer()["token_ids"]


@pytest.mark.parametrize("option", ["--presence-penalty", "--frequency-penalty"])
def test_a_large_negative_penalty_repeats_the_first_token(answer, option):
    assert answer(option, -1000)["token_ids"] == answer()["token_ids"][:1] * 12


def test_a_large_repetition_penalty_avoids_every_earlier_token(answer):
    ids = answer("--repetition-penalty", 1000, "--max-tokens", 40)["token_ids"]
    assert len(set(ids) - set(token_ids(chat_text(("user", QUESTION))))) == 40


def test_options_override_the_checkpoints_defaults_one_by_one(felsic, answer, tmp_path):
    sampling = {"do_sample": True, "temperature": 5.0, "top_k": 7}
    write_checkpoint(
        "llama", tmp_path, lambda c: c.files["generation_config.json"].update(sampling)
    )
    run = "run", tmp_path, QUESTION, *SHORT, "--seed=3"
    for options, top_k in ([], 7), (["--top-k=90"], 90):
        expected = answer("--seed=3", "--temperature=5", "--top-k", top_k)["token_ids"]
        assert felsic.json(*run, *options)["token_ids"] == expected != answer()["token_ids"]


def test_the_answer_ends_before_the_first_stop_string(felsic, model, answer):
    sampled = "--temperature=5", "--seed=1", "--max-tokens=40"
    text = answer(*sampled)["text"]
    stop = re.findall(r"[!-~]", text)[3]
    options = *sampled, "--stop", "never said", "--stop", stop
    result = answer(*options)
    assert (result["text"], result["finish_reason"]) == (text[: text.index(stop)], "stop")
    assert felsic.call("run", model, QUESTION, *SHORT, *options).stderr == ""


def test_special_tokens_are_printed_on_request(answer):
    options = "--temperature=1000", "--seed=1", "--max-tokens=100"
    kept, dropped = answer(*options, "--special"), answer(*options)
    assert kept["text"] == TOKENIZER.decode(kept["token_ids"], skip_special_tokens=False)
    assert kept["text"] != dropped["text"] == TOKENIZER.decode(kept["token_ids"])


@pytest.mark.parametrize("words", [["run", QUESTION, *SHORT], ["tokenize"], ["score", "-"]])
def test_a_full_stdout_is_an_error_and_a_closed_pipe_is_not(felsic, model, words):
    call = words[0], model, *words[1:]
    with open("/dev/full", "wb") as full:
        assert "No space left" in felsic.error(*call, stdin=b"the total", stdout=full)
    reader, writer = os.pipe()
    os.close(reader)
    result = felsic.call(*call, stdin=b"the total", stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_terminal_sees_progress(felsic, models, images, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    run = "run", models("vision"), QUESTION, "-i", images["small"], *SHORT
    with Terminal(felsic, *run, piped=True) as terminal:
        screen = terminal.finish()
        assert terminal.process.stdout.read().decode() == felsic.output(*run)
    assert re.search(r"packing weights \[.*image tiles \[.*prefill \[", screen)


def log_softmax(logits):
    logits = logits.astype(np.float64)
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


def test_score_agrees_with_numpy_on_its_logits(felsic, models, images, tmp_path):
    before, after = "the page ", TEXT * 3
    (tmp_path / "text").write_bytes(f"{before}<image>{after}".encode())
    score = "score", models("vision"), tmp_path / "text", "-i", images["small"], "--batch-rows=37"
    result = felsic.json(*score, "--against=f32", "--logits", tmp_path / "q8.npy", "--threads=3")
    alone = felsic.json(*score, "--precision=f32", "--logits", tmp_path / "f32.npy")
    q8, f32 = np.load(tmp_path / "q8.npy"), np.load(tmp_path / "f32.npy")
    assert q8.dtype == np.float32 and q8.shape == (result["rows"], VOCAB_SIZE)

    head, tail = token_ids(before), token_ids(after)
    targets = np.array(head + [IMAGE_TOKEN] * (len(q8) - len(head + tail)) + tail)[1:]
    scored = targets != IMAGE_TOKEN
    ours, theirs = log_softmax(q8[:-1][scored]), log_softmax(f32[:-1][scored])
    chosen = np.arange(len(ours)), targets[scored]
    assert result["scored_rows"] == len(head + tail) - 1
    assert result["perplexity"] == pytest.approx(np.exp(-ours[chosen].mean()), rel=1e-11)
    assert alone["perplexity"] == pytest.approx(np.exp(-theirs[chosen].mean()), rel=1e-11)
    divergence = (np.exp(theirs) * (theirs - ours)).sum(axis=1).mean()
    assert result["mean_kl"] == pytest.approx(divergence, rel=1e-7) and divergence > 0
    assert result["top1"] == (ours.argmax(axis=1) == theirs.argmax(axis=1)).mean()
    assert "mean_kl" not in alone


def test_a_precision_agrees_with_itself(felsic, model, text_file):
    lines = felsic.output("score", model, text_file, "--against", "q8").splitlines()
    figures = dict(line.split() for line in lines)
    assert (figures["mean_kl"], figures["top1"]) == ("0", "1")


def test_one_token_has_logits_but_no_perplexity(felsic, models, tmp_path):
    score = "score", models("granite"), "-"
    assert "nothing to score" in felsic.error(*score, stdin=b"a")
    assert felsic.json(*score, "--logits", tmp_path / "out.npy", stdin=b"a")["perplexity"] is None
    assert np.load(tmp_path / "out.npy").shape == (1, VOCAB_SIZE)


def test_a_failed_write_of_logits_keeps_the_old_file(felsic, model, text_file):
    out = text_file.with_name("out.npy")
    out.write_text("old")
    score = "score", model, text_file, "--precision=f32", "--logits", out
    assert f"cannot write {out}" in felsic.error(*score, preexec_fn=limit_files_to(5000))
    assert out.read_text() == "old"
    assert set(out.parent.iterdir()) == {out, text_file}


def test_a_signal_leaves_no_partial_logits(felsic, text_file):
    folder = text_file.parent
    model = write_checkpoint("llama", folder / "model", lengthen_context)
    text_file.write_text("a" * LONG_CONTEXT)
    with Terminal(felsic, "score", model, text_file, "--logits", folder / "out.npy") as terminal:
        terminal.expect("prefill [")
        terminal.process.terminate()
        assert terminal.process.wait(PATIENCE) == -signal.SIGTERM
    assert set(folder.iterdir()) == {model, text_file}


def test_logits_can_go_down_a_pipe(felsic, model, text_file):
    pipe, out = text_file.with_name("pipe"), text_file.with_name("out.npy")
    os.mkfifo(pipe)
    felsic.output("score", model, text_file, "--logits", out)
    with felsic.start("score", model, text_file, "--logits", pipe) as process:
        piped = subprocess.check_output(["cat", pipe], timeout=PATIENCE)
    assert (process.returncode, piped) == (0, out.read_bytes())


def test_bench_defaults(felsic, model):
    result = felsic.json("bench", model, "--cpu=portable", "--threads=2", "--precision=bf16")
    settings = {"cpu": "portable", "threads": 2, "precision": "bf16", "batch": 1, "vision_s": 0}
    assert result.items() >= (settings | {"prompt_tokens": 512, "decode_tokens": 64}).items()
    rates = "prefill_tps", "decode_tps", "decode_bytes_per_second"
    assert all(result[key] > 0 for key in (*rates, "load_s", "peak_rss_bytes"))
    assert result["first_token_s"] >= 512 / result["prefill_tps"]


def test_a_batch_shares_the_reading_of_the_weights(felsic, model):
    def bytes_per_token(batch):
        sizes = "--prompt-tokens=2", "--decode-tokens=3", "--batch", batch
        result = felsic.json("bench", model, *sizes)
        assert (result["batch"], result["decode_tokens"]) == (batch, 3)
        return result["decode_bytes_per_second"] / result["decode_tps"]

    assert 1 / 4 < bytes_per_token(4) / bytes_per_token(1) < 1 / 3


def test_bench_times_an_image(felsic, models, images):
    image = models("vision"), "-i", images["small"]
    result = felsic.json("bench", *image, "--decode-tokens=2")
    run = felsic.json("run", *image, "What is the invoice total?", "--max-tokens=0")
    assert result["prompt_tokens"] == run["prompt_tokens"]
    assert result["first_token_s"] > result["vision_s"] > 0
    assert result["second_question_s"] > 0


def test_bench_reads_a_piped_image_once(build, models, images):
    words = build / "felsic", "bench", models("vision"), "-i", "-", "--decode-tokens=0", "--json"
    output = subprocess.check_output(words, input=images["small"].read_bytes())
    assert json.loads(output)["second_question_s"] > 0


def test_bench_refuses_what_the_context_would_cut(felsic, model):
    message = felsic.error("bench", model, "--context=520")
    assert "512 prompt tokens and 64 to decode do not fit in the context of 520" in message
