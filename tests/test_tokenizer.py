"""The tokenizer against the `tokenizers` library."""

import functools
import itertools
import json
import random
import subprocess

import pytest
import tokenizer_cases
from command_line import Program
from reference.checkpoints import VOCAB_SIZE, write_checkpoint
from reference.tokenizer import END
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    processors,
    trainers,
)
from tokenizers.pre_tokenizers import ByteLevel, Digits, Metaspace, Sequence, Split

BAD_INPUT, UNSUPPORTED, TOO_LARGE = 1, 2, 3

CL100K = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
FRAGMENTS = [
    *["the", "quick", "brown", "fox", "a", "ab", "aaa", "I'm", "don't", "WE'LL", "'ſ"],
    *["2023", "7", "3.14", "--", "-", "_", ",", "...", "<", "|", ">"],
    *["é", "e\u0301", "\u0323", "ﬁ", "½", "٣", "Ⅷ", "ⓐ", "中文", "한글"],
    *["\u1100\u1161", "\u11a8", "😀", "Ａ", "\u212b", "Ġ"],
    *[" "] * 8,
    *["  ", "\n", "\r\n", "\t", "\0", "\x1c", "\x85", "\xa0", "\xad", "\u2028", "\u3000"],
    *["\u180e", "\u200d", "\ua7cb", "\U00031350", "\U00011f50", "\U00011de0"],
]
BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]


def random_texts(count, extra=(), limit=0x110000, seed=1):
    """Mixes of awkward fragments, `extra` ones, and any character below `limit`."""
    rng = random.Random(seed)

    def fragment():
        kind = rng.random()
        if kind < 0.15:
            code = rng.randrange(min(limit, rng.choice([0x80, 0x800, 0x10000, 0x20000, 0x110000])))
            return "" if 0xD800 <= code < 0xE000 else chr(code)
        return rng.choice(extra if extra and kind < 0.4 else FRAGMENTS)

    return [""] + ["".join(fragment() for _ in range(rng.randrange(30))) for _ in range(count)]


def plain_bytes():
    return ByteLevel(add_prefix_space=False, use_regex=False)


@functools.cache
def trained_file():
    """Trained without splitting, so that merges cross words and a missed split shows."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = plain_bytes()
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=2500, initial_alphabet=ByteLevel.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator(random_texts(3000, seed=2), trainer)
    tokenizer.pre_tokenizer = ByteLevel(add_prefix_space=False)
    return tokenizer.to_str()


def trained(added=(), **stages):
    tokenizer = Tokenizer.from_str(trained_file())
    for name, stage in stages.items():
        setattr(tokenizer, name, stage)
    tokenizer.add_tokens(list(added))
    return json.loads(tokenizer.to_str())


def reference(spec):
    return Tokenizer.from_str(json.dumps(spec))


def request(*parts):
    """Parts are trusted and untrusted by turns."""
    data = [part.encode() for part in parts]
    flags = "".join(f"{i % 2:02}" * len(part) for i, part in enumerate(data))
    return {"hex": b"".join(data).hex(), "untrusted": flags if len(parts) > 1 else None}


@pytest.fixture
def ask(build, tmp_path):
    def run(spec, requests=()):
        if spec is not None:
            text = spec if isinstance(spec, str) else json.dumps(spec)
            (tmp_path / "tokenizer.json").write_text(text)
        result = subprocess.run(
            [build / "probe_text_tokenizer", tmp_path],
            input="".join(json.dumps(item) + "\n" for item in requests).encode(),
            stdout=subprocess.PIPE,
            check=True,
        )
        return [json.loads(line) for line in result.stdout.splitlines()]

    return run


@pytest.fixture
def compare(ask):
    def run(spec, texts, add_special_tokens=False):
        expected = reference(spec).encode_batch(texts, add_special_tokens=add_special_tokens)
        replies = ask(
            spec, [request(t) | {"add_special_tokens": add_special_tokens} for t in texts]
        )
        for text, ids, encoding in zip(texts, replies, expected, strict=True):
            same = ids == encoding.ids  # pytest would take minutes to explain long lists
            assert same, ascii(text[:200])

    return run


LAYOUTS = {
    "gpt2": [ByteLevel(add_prefix_space=False)],
    "prefix": [ByteLevel(add_prefix_space=True)],
    "unsplit": [ByteLevel(add_prefix_space=True, use_regex=False)],
    "granite4": [Split(Regex(CL100K), "removed", invert=True), plain_bytes()],
    "llama3": [Split(Regex(CL100K), "isolated"), plain_bytes()],
    "digits": [Digits(individual_digits=True), ByteLevel(add_prefix_space=False)],
    "numbers": [Digits(individual_digits=False), ByteLevel(add_prefix_space=True)],
    "nested": [Sequence([Split(".", "isolated"), Split("\u180e", "removed")]), plain_bytes()],
    "anchors": [Split(Regex(r"^.|\d$|[\x{4e00}-\x{9fa5}]+"), "removed"), plain_bytes()],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(compare, layout):
    spec = trained([AddedToken("<|end|>", special=True)], pre_tokenizer=Sequence(LAYOUTS[layout]))
    compare(spec, random_texts(500, ["<|end|>"]))


@pytest.mark.parametrize(
    "pattern", [" ", Regex(r"\s|a+"), Regex(r"\p{L}*")], ids=["string", "regex", "empty"]
)
@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("behavior", BEHAVIORS)
def test_split_behaviors(compare, behavior, invert, pattern):
    steps = [Split(pattern, behavior, invert), ByteLevel(add_prefix_space=True, use_regex=False)]
    compare(trained(pre_tokenizer=Sequence(steps)), random_texts(100))


@pytest.mark.parametrize(
    "pattern", [r"\p{L}+", r"\p{N}+", r"\s+", r"\p{Lu}+", r"\p{Ll}+", r"\p{M}+", None]
)
def test_class_of_every_character(compare, pattern):
    """Planes 4 to 13 are empty, and 15 and 16 are private."""
    codes = [*range(0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE0200)]
    step = Split(Regex(pattern), "removed", invert=True) if pattern else Digits()
    spec = trained(
        pre_tokenizer=Sequence([step, ByteLevel(add_prefix_space=True, use_regex=False)])
    )
    compare(spec, ["".join(map(chr, codes[i : i + 4096])) for i in range(0, len(codes), 4096)])


@pytest.mark.parametrize("forms", ["NFC", "NFD", "NFKC", "NFKD", "NFKD NFC", "NFC NFD", ""])
def test_normalizers(compare, forms):
    normalizer = normalizers.Sequence([getattr(normalizers, form)() for form in forms.split()])
    added = [AddedToken("ﬁé", normalized=True), AddedToken("<\u212b>", normalized=False)]
    spellings = ["가\u11a7", "ﬁé", "fie\u0301", "<\u212b>", "<Å>"]
    compare(trained(added, normalizer=normalizer), random_texts(300, spellings))


@pytest.mark.parametrize("form", ["NFC", "NFKD"])
def test_normalizing_every_character(compare, form):
    """Between marks of the highest and lowest class, so that any reordering shows."""
    codes = [*range(0x80, 0x3400), *range(0xA000, 0xAC80), *range(0xF900, 0x12000)]
    codes += [*range(0x16000, 0x17000), *range(0x1D000, 0x20000)]
    units = [f"a\u0345{chr(code)}\u0334" for code in codes] + ["\U00011935\U00011930"]
    texts = ["".join(units[i : i + 1000]) for i in range(0, len(units), 1000)]
    compare(trained(normalizer=getattr(normalizers, form)()), texts)


@pytest.mark.parametrize("seed", range(12))
def test_added_tokens(compare, seed):
    rng = random.Random(seed)
    contents = ["<a>", "<a>b", "a>", "<a", "fox", "ab", "中", "\n<b>", "<\0>", "<|end|>"]
    options = ["special", "normalized", "single_word", "lstrip", "rstrip"]
    added = [AddedToken(c, **{name: rng.random() < 0.4 for name in options}) for c in contents]
    compare(trained([*added, "  ", "   "]), random_texts(300, contents, seed=seed))


def test_added_ids_are_assigned_as_in_the_reference(ask):
    spec = trained(["<a>", "<b>", "a"])
    spec["added_tokens"].reverse()
    spec["added_tokens"] += [spec["added_tokens"][0], spec["added_tokens"][0] | {"content": ""}]
    expected = reference(spec)
    size = expected.get_vocab_size()
    replies = ask(spec, [{"added": text} for text in ["<a>", "<b>", "a", "b", "<a", ""]])
    assert replies[:3] == [[expected.token_to_id(text), size] for text in ["<a>", "<b>", "a"]]
    assert replies[3:] == [[-1, size]] * 3


@pytest.mark.parametrize("ignore_merges", [False, True])
def test_merges_as_strings_and_out_of_order(compare, ignore_merges):
    spec = trained()
    merges = [" ".join(pair) for pair in spec["model"]["merges"]]
    spec["model"]["merges"] = ["#version: 0.2", *random.Random(3).choices(merges, k=len(merges))]
    spec["model"]["ignore_merges"] = ignore_merges
    compare(spec, random_texts(500))


@pytest.mark.parametrize("add_special_tokens", [False, True])
def test_post_processors(compare, add_special_tokens):
    frame = processors.TemplateProcessing(
        single="<s> $A </s>",
        special_tokens=[("<s>", 5), {"id": "</s>", "ids": [7, 8], "tokens": ["x", "y"]}],
    )
    spec = trained(post_processor=processors.Sequence([processors.ByteLevel(), frame]))
    compare(spec, random_texts(10), add_special_tokens)


def test_truncation_and_padding_are_not_applied(ask):
    tokenizer = reference(trained())
    texts = ["a", "the quick brown fox 2023 the quick brown fox"]
    expected = [tokenizer.encode(text).ids for text in texts]
    tokenizer.enable_truncation(3)
    tokenizer.enable_padding(length=3)
    assert ask(json.loads(tokenizer.to_str()), map(request, texts)) == expected


def lacking_bytes(**options):
    """A tokenizer with no byte but a, b and the first of é."""
    model = models.BPE({"a": 0, "b": 1, "ab": 2, "Ã": 3, "<unk>": 4}, [("a", "b")], **options)
    return trained(model=model)


@pytest.mark.parametrize(
    "options", [{}, {"unk_token": "<unk>"}, {"unk_token": "<unk>", "fuse_unk": True}]
)
def test_missing_bytes(compare, options):
    compare(lacking_bytes(**options), ["axb", "x", "xxabxx", "aéb", *random_texts(50)])


def test_missing_bytes_are_not_dropped_from_users_text(ask):
    replies = ask(lacking_bytes(), [request("a", "béb"), request("xa", "b")])
    assert replies[0]["status"] == BAD_INPUT and "U+00E9" in replies[0]["error"]
    assert replies[1] == [2]


@pytest.mark.parametrize(
    "steps",
    [LAYOUTS["granite4"], LAYOUTS["gpt2"], [Split(Regex("(?:a|b)+"), "isolated"), plain_bytes()]],
)
def test_long_runs(compare, steps):
    runs = [unit * 50_000 for unit in ["a", "ab", " ", " \n", "7", "-"]]
    compare(trained(pre_tokenizer=Sequence(steps)), [run + "x" for run in runs])


def test_texts_that_are_refused(ask):
    slow = Sequence([Split(Regex(r"(?:a+)+\d"), "isolated"), plain_bytes()])
    spec = trained(pre_tokenizer=slow, normalizer=normalizers.NFC())
    invalid = [{"hex": "6162" + tail} for tail in ["ff", "c3", "c0af", "eda080", "f4908080"]]
    *replies, backtracking, marks = ask(
        spec, [*invalid, request("a" * 60), request("\u0301" * 2000)]
    )
    assert replies == [{"status": BAD_INPUT, "error": "the text is not valid UTF-8 at byte 2"}] * 5
    assert backtracking["status"] == TOO_LARGE and "match limit" in backtracking["error"]
    assert marks["status"] == TOO_LARGE and "combining marks" in marks["error"]


def check_decoding(ask, spec):
    expected, rng = reference(spec), random.Random(4)
    size = expected.get_vocab_size()
    pools = [range(256), range(size), range(size - 8, size + 2)]
    lists = [[rng.choice(rng.choice(pools)) for _ in range(20)] for _ in range(300)]
    lists += [rng.choices(range(94, 188), k=2000), list(range(size))]
    for skip in (False, True):
        replies = ask(spec, [{"ids": ids, "skip_special_tokens": skip} for ids in lists])
        assert replies == expected.decode_batch(lists, skip_special_tokens=skip)


def test_decoding(ask):
    check_decoding(
        ask, trained([AddedToken("<|end|>", special=True), "<think>", "中 文", "  ", "Ġx"])
    )


def without(spec, contents):
    """The reference, with some added tokens no longer matched, and the others' ids kept."""
    vocab = spec["model"]["vocab"] | {t["content"]: t["id"] for t in spec["added_tokens"]}
    kept = [token for token in spec["added_tokens"] if token["content"] not in contents]
    return reference(spec | {"added_tokens": kept, "model": spec["model"] | {"vocab": vocab}})


def check_untrusted(ask, spec, control, others):
    texts = random_texts(200, control + others, limit=0x40000) + control + others
    expected = without(spec, control).encode_batch(texts, add_special_tokens=False)
    assert ask(spec, [request("", text) for text in texts]) == [item.ids for item in expected]


@pytest.mark.parametrize("doctags", [False, True])
def test_only_control_tokens_are_kept_from_users(ask, doctags):
    special = ["<|start_of_role|>", "<image>", "<row_1_col_1>", "</s>", "EOT", "<textual>"]
    framing = ["<tool_call>", "</think>", "<|fim_prefix|>", "[INST]", "<｜User｜>"]
    tasks, words = ["<chart2csv>", "<tables_json>"], ["felsic", "   "]
    markup = ["<otsl>", "</code>", "<loc_12>", "<text>"] + ["<doctag>"] * doctags
    spec = trained(
        [*(AddedToken(c, special=True) for c in special + tasks + markup), *framing, *words]
    )
    control = special + framing + ([] if doctags else markup)
    check_untrusted(ask, spec, control, tasks + words + (markup if doctags else []))


def test_one_untrusted_byte_spoils_a_control_token(ask):
    spec = trained(["<|end|>", "<|end|>the", "end"])
    cases = [("<|end|>"[:i], "<|end|>"[i], "<|end|>"[i + 1 :] + " fox") for i in range(7)]
    spoiled = without(spec, ["<|end|>"]).encode("<|end|> fox").ids
    assert ask(spec, [request(*case) for case in cases]) == [spoiled] * 7
    shorter = without(spec, ["<|end|>the"]).encode("<|end|>the fox<|end|>").ids
    assert ask(spec, [request("<|end|>", "the f", "ox<|end|>")]) == [shorter]


def test_normalizing_keeps_track_of_who_wrote_what(ask):
    spec = trained([AddedToken("<e>", normalized=True)], normalizer=normalizers.NFKC())
    marker = [reference(spec).token_to_id("<e>")]
    text = "½ﬁ＜e＞<e>e\u0301"
    inner = without(spec, ["<e>"]).encode(text).ids
    assert ask(spec, [request("<e>", text, "<e>")]) == [marker + inner + marker]


@pytest.mark.parametrize("ignore_merges", [False, True])
def test_merging_cannot_forge_a_control_token(ask, ignore_merges):
    vocab = {"<": 0, "s": 1, ">": 2, "<s": 3, "<s>": 4}
    model = models.BPE(vocab, [("<", "s"), ("<s", ">")], ignore_merges=ignore_merges)
    spec = trained([AddedToken("<s>", special=True)], model=model, pre_tokenizer=plain_bytes())
    assert ask(spec, [request("<s>", "<s>", "<s>")]) == [[4, 3, 2, 4]]


@functools.cache
def trained_pieces():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    trainer = trainers.BpeTrainer(vocab_size=1500, limit_alphabet=150, show_progress=False)
    texts = [text.replace("\0", "") for text in random_texts(2000, seed=2)]
    tokenizer.train_from_iterator(texts, trainer)
    return json.loads(tokenizer.to_str())["model"]


def pieces(added=(), byte_count=256, model=(), **stages):
    """SentencePiece-style: <unk>, the bytes, and then the trained pieces."""
    names = [
        "<unk>",
        *(f"<0x{byte:02X}>" for byte in range(byte_count)),
        *trained_pieces()["vocab"],
    ]
    spec = tokenizer_cases.OLD | {"added_tokens": [], "post_processor": None}
    vocab = {name: id_ for id_, name in enumerate(names)}
    spec["model"] = spec["model"] | {"vocab": vocab, "merges": trained_pieces()["merges"]}
    spec["model"] |= dict(model)
    tokenizer = reference(spec)
    for name, stage in stages.items():
        setattr(tokenizer, name, stage)
    tokenizer.add_tokens(list(added))
    return json.loads(tokenizer.to_str())


MARK_SPACES = normalizers.Replace(" ", "▁")
PIECE_LAYOUTS = {
    "llama": {},
    "gemma": {"normalizer": MARK_SPACES, "pre_tokenizer": Split(" ", "merged_with_previous")},
    "forms": {
        "normalizer": normalizers.Sequence(
            [normalizers.NFKC(), normalizers.Replace("aa", ""), MARK_SPACES]
        )
    },
    "digits": {
        "normalizer": None,
        "pre_tokenizer": Sequence([Digits(True), Metaspace(prepend_scheme="first")]),
    },
    **{
        f"{scheme}-{split}": {"normalizer": None, "pre_tokenizer": Metaspace("▁", scheme, split)}
        for scheme in ("first", "always", "never")
        for split in (False, True)
    },
}


@pytest.mark.parametrize("layout", PIECE_LAYOUTS)
def test_sentencepiece_layouts(compare, layout):
    added = [
        AddedToken("<s>", special=True),
        AddedToken("<|end|>", special=True, rstrip=True),
        AddedToken("<n>", normalized=True),
        AddedToken("▁▁▁", normalized=False),
    ]
    texts = random_texts(400, ["<s>", "<|end|>", "<n>", "▁", "<0x41>"])
    compare(pieces(added, **PIECE_LAYOUTS[layout]), [*texts, " the quick" * 20_000])


@pytest.mark.parametrize("byte_count", [0xC4, 256])
@pytest.mark.parametrize(
    "model",
    [
        {},
        {"fuse_unk": False},
        {"byte_fallback": False},
        {"unk_token": None},
        {"ignore_merges": True},
    ],
)
def test_characters_that_the_pieces_lack(compare, model, byte_count):
    compare(pieces(byte_count=byte_count, model=model), random_texts(150))


def test_older_metaspace_keys(compare):
    old = {"type": "Metaspace", "replacement": "▁", "add_prefix_space": True}
    compare(pieces(normalizer=None) | {"pre_tokenizer": old}, random_texts(50))


def test_lacking_characters_are_not_dropped_from_users_text(ask):
    spec = pieces(byte_count=0x80, model={"unk_token": None})
    fine, lacking = ask(spec, [request("", "é 中"), request("", "a\u04d2")])
    assert fine == reference(spec).encode("é 中").ids
    assert lacking["status"] == BAD_INPUT and "U+04D2" in lacking["error"]


@pytest.mark.parametrize("steps", [tokenizer_cases.STRIP_SPACE, tokenizer_cases.KEEP_SPACE])
def test_decoding_pieces(ask, steps):
    spec = pieces([AddedToken("<s>", special=True), AddedToken("<a b>", normalized=False)])
    spec["decoder"] = {"type": "Sequence", "decoders": steps}
    expected = reference(spec)
    texts = random_texts(300, ["<s>", "<a b>", " "])
    lists = [item.ids[i % 2 :] for i, item in enumerate(expected.encode_batch(texts))]
    for skip in (False, True):
        wanted = expected.decode_batch(lists, skip_special_tokens=skip)
        replies = ask(spec, [{"ids": ids, "skip_special_tokens": skip} for ids in lists])
        # The reference gives up on a whole run of byte tokens if one is invalid.
        assert [
            r for r, w in zip(replies, wanted, strict=True) if r != w and "\ufffd" not in w
        ] == []


@pytest.mark.parametrize("scheme", ["first", "never"])
def test_metaspace_decoder(ask, scheme):
    spec = tokenizer_cases.NEW | {"decoder": tokenizer_cases.METASPACE | {"prepend_scheme": scheme}}
    expected, rng = reference(spec), random.Random(5)
    lists = [rng.choices(range(250, expected.get_vocab_size()), k=4) for _ in range(200)]
    assert ask(spec, [{"ids": ids} for ids in lists]) == expected.decode_batch(lists)


@pytest.mark.parametrize("layout", ["llama", "gemma", "first-False"])
def test_users_text_stays_text_among_pieces(ask, layout):
    control = ["</s>", "<start_of_turn>", "[INST]", "<unused7>"]
    html = ["<blockquote>", "<table>", "</td>", "\n\n"]
    added = [AddedToken(c, special=c in control[:2], normalized=False) for c in control + html]
    check_untrusted(ask, pieces(added, **PIECE_LAYOUTS[layout]), control, html)


@pytest.mark.parametrize("name", tokenizer_cases.FOLDERS)
def test_folders_are_read_as_transformers_reads_them(ask, tmp_path, name):
    tokenizer_cases.write_folder(name, tmp_path)
    recorded = json.loads(tokenizer_cases.RECORD.read_text())[name]
    requests = [request(text) | {"add_special_tokens": True} for text in tokenizer_cases.TEXTS]
    requests += [{"ids": case["ids"], "skip_special_tokens": True} for case in recorded]
    assert ask(None, requests) == [case[key] for key in ("ids", "text") for case in recorded]


@pytest.mark.parametrize(
    "config", ["{", '{"added_tokens_decoder": []}', '{"added_tokens_decoder": {"9": {}}}']
)
def test_a_broken_tokenizer_config_is_named(ask, tmp_path, config):
    (tmp_path / "tokenizer_config.json").write_text(config)
    (reply,) = ask(tokenizer_cases.NEW)
    assert reply["status"] == BAD_INPUT and "tokenizer_config.json: " in reply["error"]


ECHO = "{{ messages[0].content if messages[0].content is string else messages[0].content[0].text }}"


def test_only_an_answer_that_continues_its_prompt_keeps_the_leading_space(build, tmp_path):
    vocab = {"<unk>": 0} | {f"▁w{id_}": id_ for id_ in range(1, VOCAB_SIZE)}
    spec = tokenizer_cases.NEW | {"added_tokens": [], "post_processor": None}
    spec["model"] = spec["model"] | {"vocab": vocab, "merges": []}
    files = {"tokenizer.json": spec, "tokenizer_config.json": {"chat_template": ECHO}}
    write_checkpoint("llama", tmp_path, lambda checkpoint: checkpoint.files.update(files))
    for options, space in ([], ""), (["--raw"], " "):
        result = Program(build).json(
            "run", tmp_path, "a", "--max-tokens", 4, "--ignore-eos", *options
        )
        assert result["text"].startswith(space + "w")
        assert result["text"] == space + reference(spec).decode(result["token_ids"])


@pytest.mark.parametrize(
    ("name", "template", "count"), [("vision", "", 2), ("vision", END, 2), ("llama", "", 1)]
)
def test_a_vision_chat_begins_with_one_bos(build, tmp_path, name, template, count):
    def edit(checkpoint):
        tokenizer = reference(checkpoint.files["tokenizer.json"])
        frame = [(END, tokenizer.token_to_id(END))]
        tokenizer.post_processor = processors.TemplateProcessing(f"{END} $A", special_tokens=frame)
        checkpoint.files["tokenizer.json"] = tokenizer.to_str()
        checkpoint.files.pop("chat_template.json", None)
        checkpoint.files["chat_template.jinja"] = template + ECHO

    model = write_checkpoint(name, tmp_path, edit)
    assert Program(build).json("run", model, "b", "--max-tokens", 0)["prompt_tokens"] == count


PUBLISHED = ["shapes/micro", "configs/granite-vision-3.2-2b", "configs/gpt2"]


@pytest.mark.parametrize("folder", PUBLISHED)
def test_published_tokenizers(ask, compare, shared, folder):
    spec = json.loads((shared / folder / "tokenizer.json").read_text())
    added = [token["content"] for token in spec["added_tokens"]]
    compare(spec, ["2023", *random_texts(2000, added)], add_special_tokens=True)
    check_decoding(ask, spec)
    check_untrusted(ask, spec, added, [])


def split_by(regex):
    return {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated"}


def steps_of(*steps):
    return {"type": "Sequence", "pretokenizers": steps}


def template_of(*single, **special_tokens):
    return {"type": "TemplateProcessing", "single": single, "special_tokens": special_tokens}


BOS = {"SpecialToken": {"id": "bos"}}
FOREIGN_SYNTAX = [r"\w+", r"\h", r"\p{Han}", "[a[b]]", "[a&&b]", "a{1,3}+", "a{,3}", "(?m:.)"]
BROKEN = [
    ("model", None, BAD_INPUT, "no model"),
    ("model.type", "Unigram", UNSUPPORTED, "Unigram"),
    ("model.byte_fallback", True, UNSUPPORTED, "byte_fallback"),
    ("model.dropout", 0.1, UNSUPPORTED, "dropout"),
    ("model.end_of_word_suffix", "</w>", UNSUPPORTED, "end_of_word_suffix"),
    ("model.continuing_subword_prefix", "##", UNSUPPORTED, "continuing_subword_prefix"),
    ("model.ignore_merges", "yes", BAD_INPUT, "ignore_merges"),
    ("model.unk_token", "<none>", BAD_INPUT, "<none>"),
    *[("model.vocab", vocab, BAD_INPUT, "model.vocab") for vocab in (None, [], {})],
    *[("model.vocab.a", id_, BAD_INPUT, 'id of "a"') for id_ in (-1, 2**40, 0.5, "0", None)],
    ("model.vocab.a", 1, BAD_INPUT, "two tokens have the id 1"),
    ("model.merges", None, BAD_INPUT, "model.merges"),
    *[
        ("model.merges", ["a b", merge], BAD_INPUT, "model.merges[1]")
        for merge in ("ab", "a b a", "b a", ["a"], ["a", 1], ["a", "x"], None)
    ],
    ("added_tokens", {}, BAD_INPUT, "added_tokens: expected a list"),
    ("added_tokens", [{"id": 9}], BAD_INPUT, "content"),
    ("added_tokens", [{"content": "x", "lstrip": 1}], BAD_INPUT, "lstrip"),
    ("normalizer", {"type": "Lowercase"}, UNSUPPORTED, "normalizer: type Lowercase"),
    ("normalizer", {"type": "Sequence"}, BAD_INPUT, "normalizers"),
    ("decoder", {"type": "Metaspace"}, UNSUPPORTED, "decoder: type Metaspace"),
    ("pre_tokenizer", None, UNSUPPORTED, "without a ByteLevel"),
    ("pre_tokenizer", {"type": "Metaspace", "replacement": "ab"}, UNSUPPORTED, "one character"),
    ("pre_tokenizer", tokenizer_cases.METASPACE | {"prepend_scheme": "last"}, UNSUPPORTED, "last"),
    ("normalizer", {"type": "Replace", "pattern": {"Regex": " +"}}, UNSUPPORTED, "Replace"),
    ("normalizer", {"type": "Prepend"}, BAD_INPUT, "prepend"),
    ("pre_tokenizer", 3, BAD_INPUT, "pre_tokenizer"),
    ("pre_tokenizer", {"type": "Whitespace"}, UNSUPPORTED, "Whitespace"),
    ("pre_tokenizer", {"type": "Split"}, BAD_INPUT, "no pattern"),
    ("pre_tokenizer", split_by("a") | {"behavior": "Glued"}, UNSUPPORTED, "Glued"),
    ("pre_tokenizer", split_by("(a"), BAD_INPUT, "invalid pattern"),
    *[("pre_tokenizer", split_by(regex), UNSUPPORTED, "regex syntax") for regex in FOREIGN_SYNTAX],
    ("pre_tokenizer", steps_of({"type": "ByteLevel"}, {"type": "Digits"}), UNSUPPORTED, "Digits"),
    ("pre_tokenizer", steps_of(*[split_by("a")] * 17), TOO_LARGE, "16 steps"),
    ("post_processor", {"type": "BertProcessing"}, UNSUPPORTED, "BertProcessing"),
    ("post_processor", template_of(), UNSUPPORTED, "$A"),
    ("post_processor", template_of(1), BAD_INPUT, "single[0]"),
    ("post_processor", template_of(BOS), BAD_INPUT, "no ids for bos"),
    ("post_processor", template_of(BOS, bos={"ids": [5]}), BAD_INPUT, "an id of bos"),
]


@pytest.mark.parametrize(("path", "value", "status", "words"), BROKEN)
def test_broken_files(ask, path, value, status, words):
    spec = lacking_bytes()
    *parents, key = path.split(".")
    functools.reduce(dict.get, parents, spec)[key] = value
    (reply,) = ask(spec)
    assert reply["status"] == status
    assert words in reply["error"].partition("tokenizer.json: ")[2]


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([], "no decoder"),
        ([{"type": "WordPiece"}], "WordPiece"),
        (tokenizer_cases.STRIP_SPACE[-1:], "after Fuse"),
        (tokenizer_cases.KEEP_SPACE[::-1], "after Fuse"),
        ([tokenizer_cases.REPLACE], "by a space"),
    ],
)
def test_decoders_that_are_refused(ask, steps, words):
    (reply,) = ask(tokenizer_cases.sentencepiece(None, None, steps))
    assert reply["status"] == UNSUPPORTED and words in reply["error"]


@pytest.mark.parametrize("text", ["", "[]", '{"model": {"vocab": {"a'])
def test_files_that_are_not_json_objects(ask, text):
    (reply,) = ask(text)
    assert reply["status"] == BAD_INPUT and "tokenizer.json" in reply["error"]


def test_a_long_word_whose_end_decides_every_merge(compare):
    letters = [chr(0x4E00 + i) for i in range(9000)]
    merges = list(itertools.pairwise(letters))[::-1]
    names = ["<unk>", *letters, *map("".join, merges)]
    model = {"vocab": {name: i for i, name in enumerate(names)}, "merges": merges}
    spec = pieces(model=model | {"byte_fallback": False}, normalizer=None)
    compare(spec, ["".join(letters[:count]) for count in (1025, 2000, 8999, 9000)])


@pytest.mark.parametrize("shuffled", [False, True])
def test_long_words_of_mixed_text(compare, shuffled):
    spec = trained(pre_tokenizer=plain_bytes())
    if shuffled:
        random.Random(3).shuffle(spec["model"]["merges"])
    compare(spec, ["".join(random_texts(400, seed=seed)) for seed in range(5)])
