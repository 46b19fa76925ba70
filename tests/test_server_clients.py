"""The server through the packages that people use, compared with `felsic run`."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import dialects
import jinja2
import numpy as np
import ollama
import openai
import pydantic
import pytest
from command_line import Program, chat_text, token_ids
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI
from PIL import Image
from reference import cases
from reference.checkpoints import TOKENIZER, VOCAB_SIZE, write_checkpoint
from scripted import both, saying
from serving import CHAT, COMPLETIONS, Server, user

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # the SDK's word for /v1/completions

QUESTION = "What is the invoice total, in € or 𬺰?"  # json-c misreads the last one's escape
CAP = 24
FIM = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"]


class Line(pydantic.BaseModel):
    item: str = pydantic.Field(max_length=6)
    count: int = pydantic.Field(ge=1, le=99)


class Invoice(pydantic.BaseModel):
    currency: Literal["EUR", "JPY"]
    lines: list[Line] = pydantic.Field(min_length=1, max_length=2)
    paid: bool | None


def tool(name, **properties):
    parameters = {"type": "object", "required": list(properties), "properties": properties}
    function = {"name": name, "description": f"Gives the {name}.", "parameters": parameters}
    return {"type": "function", "function": function}


CITIES = ["Oslo", "Zürich"]
TOOLS = [
    tool("weather", city={"type": "string", "enum": CITIES}),
    tool("time", city={"type": "string", "enum": CITIES}),
]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    calls = saying(["<|end_of_role|>", "Let me look.", "<tool_call>"], ["</tool_call>"])
    thinks = saying(["\n", "Twenty, I think.", "</think>", "It is 20."], ["<think>"])
    fills = saying([FIM[2], "a + b"], [FIM[0]], [FIM[1]])
    edits = {
        "text": ("llama", None),
        "vision": ("vision", None),
        "idefics3": ("idefics3", None),
        "tools": ("llama", both(dialects.speaking(dialects.TAGGED), calls)),
        "thinker": ("llama", both(dialects.speaking(dialects.ELEMENTS), thinks)),
        "coder": ("llama", fills),
    }
    return {name: write_checkpoint(kind, root / name, edit) for name, (kind, edit) in edits.items()}


@pytest.fixture(scope="module")
def server(build, folders):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setenv("LANGSMITH_TRACING", "false")
        # Keep-alives are frequent, so that every client meets some.
        with Server(build, *folders.values(), "--keep-alive", 0.01, "--threads", 1) as started:
            yield started


@pytest.fixture(scope="module")
def run(build, folders):
    def answer(model, *words):
        return Program(build).json("run", folders[model], *words, "--max-tokens", CAP)

    return answer


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    return cases.write_images(tmp_path_factory.mktemp("images"))["portrait"]


@pytest.fixture(scope="module")
def client(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0)


@pytest.fixture(scope="module")
def llama(server):
    return ollama.Client(server.url)


@pytest.fixture(scope="module")
def langchain(server):
    options = {"base_url": f"{server.url}/v1", "api_key": "unused", "max_retries": 0}
    return lambda model, cap=400: ChatOpenAI(model=model, max_tokens=cap, **options)


def essence(completion):
    """What a stream and a plain reply must agree on."""
    choices = [
        (
            choice.message.content or "",
            [(c.function.name, c.function.arguments) for c in choice.message.tool_calls or []],
            getattr(choice.message, "reasoning_content", None),
            choice.logprobs and [entry.model_dump() for entry in choice.logprobs.content],
            choice.finish_reason,
        )
        for choice in completion.choices
    ]
    return choices, completion.usage.prompt_tokens, completion.usage.completion_tokens


@pytest.fixture
def chat(client):
    """Asks twice, checks that the SDK's reassembled stream is the plain reply, and returns that."""

    def ask(model, messages, **options):
        options = {"model": model, "messages": messages, **options}
        plain = client.chat.completions.create(**options)
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        usage = {"include_usage": True}
        for chunk in client.chat.completions.create(stream=True, stream_options=usage, **options):
            state.handle_chunk(chunk)
        assert essence(state.current_completion_snapshot) == essence(plain)
        return plain

    return ask


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_tokens": CAP}, []),
        (
            {"max_completion_tokens": CAP, "temperature": 1.5, "top_p": 0.9, "seed": 7},
            ["--temperature", 1.5, "--top-p", 0.9, "--seed", 7],
        ),
        (
            {"max_tokens": CAP, "presence_penalty": 2, "frequency_penalty": -1.5},
            ["--presence-penalty", 2, "--frequency-penalty=-1.5"],
        ),
        (
            {"max_tokens": CAP, "temperature": 2, "seed": 2**63 + 1}
            | {"extra_body": {"top_k": 5, "min_p": 0.5, "repetition_penalty": 1.4}},
            ["--temperature", 2, "--seed", 2**63 + 1, "--top-k", 5, "--min-p", 0.5]
            + ["--repetition-penalty", 1.4],
        ),
    ],
)
def test_openai_chat_equals_run(chat, run, options, words):
    expected = run("text", QUESTION, *words)
    reply = chat("text", user(QUESTION), **options)
    assert reply.choices[0].message.content == expected["text"] != ""
    assert reply.choices[0].finish_reason == expected["finish_reason"]
    assert reply.usage.prompt_tokens == len(token_ids(chat_text(("user", QUESTION))))
    assert reply.usage.completion_tokens == len(expected["token_ids"])
    assert reply.usage.total_tokens == reply.usage.prompt_tokens + reply.usage.completion_tokens


@pytest.mark.parametrize("model", ["vision", "idefics3"])
def test_an_image_gives_every_client_the_answer_of_run(chat, llama, langchain, run, page, model):
    expected = run(model, QUESTION, "-i", page)
    messages = user(page.read_bytes(), QUESTION)
    reply = chat(model, messages, max_tokens=CAP)
    assert reply.choices[0].message.content == expected["text"]
    assert reply.usage.prompt_tokens == expected["prompt_tokens"]
    assert langchain(model, CAP).invoke(messages).content == expected["text"]
    options = {"num_predict": CAP}
    message = {"role": "user", "content": QUESTION, "images": [page]}
    assert llama.chat(model, [message], options=options).message.content == expected["text"]
    generated = llama.generate(model, QUESTION, images=[page], options=options)
    assert generated.response == expected["text"]


@pytest.mark.parametrize("kind", ["pdf", "tiff"])
def test_each_page_of_a_document_is_an_image(chat, server, run, page, tmp_path, kind):
    document, first = tmp_path / f"two.{kind}", Image.open(page)
    first.save(document, save_all=True, append_images=[first.rotate(90, expand=True)])
    url = f"data:application/{kind};base64,{base64.b64encode(document.read_bytes()).decode()}"
    expected = run("vision", QUESTION, "-i", document, "-i", page)
    part = {"type": "file", "file": {"filename": "any", "file_data": url}}
    reply = chat("vision", user(part, page.read_bytes(), QUESTION), max_tokens=CAP)
    assert reply.choices[0].message.content == expected["text"]
    assert reply.usage.prompt_tokens == expected["prompt_tokens"]
    assert server.json("/tiles", {"model": "vision", "image": url})["pages"] == 2


def test_the_tile_grid_has_the_rows_of_the_reference(server, page):
    url = user(page.read_bytes())[0]["content"][0]["image_url"]["url"]
    plan = server.json("/tiles", {"model": "vision", "image": url})
    recorded = json.loads((cases.EXPECTED / "vision.json").read_text())
    assert (plan["width"], plan["height"]) == cases.IMAGES["portrait"]
    assert plan["rows"] == recorded["portrait_rows_shape"][0]
    assert plan["tile_count"] == recorded["portrait_features_shape"][0]
    assert (plan["grid_columns"], plan["grid_rows"], plan["fit"]) == (2, 3, "padded")


def test_a_later_turn_is_cached(client):
    first = user("row 20 of the page, and " * 60)
    ask = {"model": "text", "max_tokens": 1}
    before = client.chat.completions.create(messages=first, **ask).usage
    later = [*first, {"role": "assistant", "content": "the total"}, *user("and?")]
    after = client.chat.completions.create(messages=later, **ask).usage
    assert before.prompt_tokens_details.cached_tokens < 30
    assert after.prompt_tokens_details.cached_tokens >= before.prompt_tokens


def test_n_answers_take_successive_seeds(chat, run):
    reply = chat("text", user(QUESTION), n=3, seed=5, temperature=2, max_tokens=CAP)
    expected = [run("text", QUESTION, "--temperature", 2, "--seed", seed) for seed in (5, 6, 7)]
    assert [choice.message.content for choice in reply.choices] == [e["text"] for e in expected]
    assert reply.usage.completion_tokens == sum(len(e["token_ids"]) for e in expected)
    assert reply.usage.prompt_tokens == expected[0]["prompt_tokens"]


def test_requests_without_a_seed_differ(server):
    ask = {"model": "text", "messages": user(QUESTION), "temperature": 5, "max_tokens": CAP}
    replies = [
        server.json(CHAT, ask | {"ignore_eos": True, "seed": seed}) for seed in (None, -1) * 2
    ]
    assert len({reply["choices"][0]["message"]["content"] for reply in replies}) == 4


def test_logprobs_are_those_of_score(chat, client, llama, build, folders, tmp_path):
    prompt = chat_text(("user", QUESTION))
    (tmp_path / "text").write_text(prompt)
    Program(build).json("score", folders["text"], tmp_path / "text", "--logits", tmp_path / "l.npy")
    logits = np.load(tmp_path / "l.npy")[-1, :VOCAB_SIZE].astype(np.float64)  # without the padding
    expected = pytest.approx(np.sort(logits - np.logaddexp.reduce(logits))[:-4:-1], abs=1e-4)

    reply = chat("text", user(QUESTION), logprobs=True, top_logprobs=3, max_tokens=CAP).choices[0]
    entries = reply.logprobs.content
    assert [top.logprob for top in entries[0].top_logprobs] == expected
    assert all(entry.logprob == entry.top_logprobs[0].logprob for entry in entries)
    columns = client.completions.create(model="text", prompt=prompt, logprobs=3, max_tokens=CAP)
    columns = columns.choices[0].logprobs
    assert list(columns.top_logprobs[0].values()) == expected
    assert columns.tokens == [entry.token for entry in entries]
    assert columns.token_logprobs == [entry.logprob for entry in entries]
    given = llama.generate(
        "text", QUESTION, logprobs=True, top_logprobs=3, options={"num_predict": 1}
    )
    assert [top.logprob for top in given.logprobs[0].top_logprobs] == expected


def test_logprobs_spell_the_answer(chat, client):
    reply = chat("coder", user("x"), logprobs=True, logit_bias={"127": 100}, max_tokens=2)
    assert [(e.token, e.bytes) for e in reply.choices[0].logprobs.content] == [("\\xc3", [195])] * 2
    filled = client.completions.create(model="coder", prompt=FIM[2], logprobs=0).choices[0]
    assert filled.logprobs.tokens == [filled.text] == ["a + b"]


def test_logit_bias_and_stop(chat):
    bias = {str(TOKENIZER.token_to_id("Ġtotal")): 100}
    forced = chat("text", user(QUESTION), logit_bias=bias, max_tokens=3).choices[0]
    assert (forced.message.content, forced.finish_reason) == (" total" * 3, "length")
    for stop in ("al to", ["never", "", "al to"]):
        cut = chat("text", user(QUESTION), logit_bias=bias, stop=stop).choices[0]
        assert (cut.message.content, cut.finish_reason) == (" tot", "stop")


def test_special_tokens_are_written_on_request(chat):
    ask = {"logit_bias": {str(TOKENIZER.token_to_id("<|pad|>")): 100}, "max_tokens": 1}
    assert chat("text", user("x"), **ask).choices[0].message.content == ""
    kept = chat("text", user("x"), extra_body={"skip_special_tokens": False}, **ask)
    assert kept.choices[0].message.content == "<|pad|>"


def test_completions_take_every_form_of_prompt(client, llama, run):
    texts = ["What is the total", "row 20 of"]
    expected = [run("text", text, "--raw")["text"] for text in texts]

    def complete(prompt, **options):
        return client.completions.create(model="text", prompt=prompt, max_tokens=CAP, **options)

    assert complete(texts[0]).choices[0].text == expected[0]
    assert complete(token_ids(texts[0])).choices[0].text == expected[0]
    assert (
        "".join(chunk.choices[0].text for chunk in complete(texts[0], stream=True)) == expected[0]
    )
    several = complete([texts[0], token_ids(texts[1])], n=2)
    assert [choice.text for choice in several.choices] == [expected[0]] * 2 + [expected[1]] * 2
    assert several.usage.prompt_tokens == sum(len(token_ids(text)) for text in texts)
    raw = llama.generate("text", texts[0], raw=True, options={"num_predict": CAP})
    assert raw.response == expected[0]


def test_a_suffix_fills_in_the_middle(client, llama):
    tokens = len(token_ids("return ") + token_ids("\n") + FIM)
    reply = client.completions.create(model="coder", prompt="return ", suffix="\n")
    assert (reply.choices[0].text, reply.usage.prompt_tokens) == ("a + b", tokens)
    assert llama.generate("coder", "return ", suffix="\n").response == "a + b"
    assert ".Suffix" in llama.show("coder").template
    assert ".Suffix" not in llama.show("text").template


def test_concurrent_clients_get_the_tokens_that_they_would_alone(server):
    def ask(seed):
        prompt = [(seed + 7 * i) % VOCAB_SIZE for i in range(5 + 9 * seed)]
        options = {"temperature": seed % 2, "ignore_eos": True, "return_token_ids": True}
        body = {"model": "text", "prompt": prompt, "max_tokens": 40, "seed": seed, **options}
        return server.json(COMPLETIONS, body)["choices"][0]["token_ids"]

    with ThreadPoolExecutor(24) as pool:
        together = list(pool.map(ask, range(24)))
    assert together == [ask(seed) for seed in range(24)]
    assert all(len(tokens) == 40 for tokens in together)


def test_ollama_chat_and_generate_equal_run(llama, run):
    options = {"num_predict": CAP, "temperature": 1.2, "seed": 3, "top_k": 20}
    options |= {"repeat_penalty": 1.3, "num_ctx": 2048, "num_thread": 8}
    words = ["--temperature", 1.2, "--seed", 3, "--top-k", 20, "--repetition-penalty", 1.3]
    expected = run("text", QUESTION, "--system", "Be long.", *words)
    messages = [{"role": "system", "content": "Be long."}, *user(QUESTION)]
    plain = llama.chat("text", messages, options=options, keep_alive="30m", think=False)
    *pieces, last = llama.chat("text", messages, options=options, stream=True)
    assert "".join(p.message.content for p in pieces) == plain.message.content == expected["text"]
    assert not any(piece.done for piece in pieces)
    for end in (plain, last):
        assert (end.done, end.done_reason) == (True, expected["finish_reason"])
        assert end.prompt_eval_count == expected["prompt_tokens"]
        assert end.eval_count == len(expected["token_ids"])
        assert end.total_duration >= end.eval_duration > 0
    stream = llama.generate("text", QUESTION, system="Be long.", options=options, stream=True)
    assert "".join(piece.response for piece in stream) == expected["text"]
    assert llama.generate("text").done_reason == llama.chat("text").done_reason == "load"


def test_the_models_are_listed(client, llama, server, folders):
    assert [model.id for model in client.models.list()] == list(folders)
    assert client.models.retrieve("vision").id == "vision"
    assert [model.model for model in llama.list().models] == list(folders)
    assert [model.context_length for model in llama.ps().models][:2] == [4096, 4096]
    assert llama.show("vision").capabilities == ["completion", "vision"]
    assert llama.show("thinker").capabilities == ["completion", "tools", "thinking"]
    assert server.json("/api/show", {"name": "text"})["parameters"] == "num_ctx 4096"
    assert server.json("/api/version")["version"].count(".") == 2
    with pytest.raises(ollama.ResponseError, match="'other' not found") as raised:
        llama.chat("other", user("x"))
    assert raised.value.status_code == 404


def test_langchain_chat_equals_run(langchain, run):
    expected = run("text", QUESTION)
    reply = langchain("text", CAP).invoke(QUESTION)
    assert reply.content == expected["text"]
    assert reply.usage_metadata["output_tokens"] == len(expected["token_ids"])
    assert "".join(c.content for c in langchain("text", CAP).stream(QUESTION)) == expected["text"]


def test_structured_output_validates_in_every_client(client, llama, langchain):
    ask = {"model": "text", "messages": user(QUESTION)}
    parsed = client.chat.completions.parse(response_format=Invoice, **ask)
    assert isinstance(parsed.choices[0].message.parsed, Invoice)
    reply = llama.chat(format=Invoice.model_json_schema(), **ask)
    Invoice.model_validate_json(reply.message.content, strict=True)
    assert isinstance(langchain("text").with_structured_output(Invoice).invoke(QUESTION), Invoice)
    by_call = langchain("tools").with_structured_output(Invoice, method="function_calling")
    assert isinstance(by_call.invoke(QUESTION), Invoice)


def test_every_spelling_of_a_schema_gives_the_answer_of_run(chat, run, tmp_path):
    schema = {"type": "string", "enum": ["answerable", "unanswerable"]}
    (tmp_path / "schema.json").write_text(json.dumps(schema))
    expected = run("text", QUESTION, "--schema", tmp_path / "schema.json")["text"]
    assert json.loads(expected) in schema["enum"]
    for spelling in (
        {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}},
        {"response_format": {"type": "json_object", "schema": schema}},
        {"structured_outputs": {"json": schema}},
        {"guided_json": json.dumps(schema)},
    ):
        reply = chat("text", user(QUESTION), extra_body=spelling)
        assert reply.choices[0].message.content == expected


def test_json_mode_gives_an_object(chat, llama):
    closing = {str(TOKENIZER.token_to_id("}")): 100}
    reply = chat("text", user("x"), response_format={"type": "json_object"}, logit_bias=closing)
    assert json.loads(reply.choices[0].message.content) == {}
    begun = llama.generate("text", "x", format="json", options={"num_predict": CAP})
    assert begun.response.lstrip().startswith("{")


def rendered_tokens(folder, messages, **variables):
    """By jinja2 and tokenizers."""
    environment = jinja2.Environment()
    environment.filters["tojson"] = lambda value: json.dumps(value, ensure_ascii=False)
    template = environment.from_string((folder / "chat_template.jinja").read_text())
    tokenizer = type(TOKENIZER).from_file(str(folder / "tokenizer.json"))
    return len(tokenizer.encode(template.render(messages=messages, **variables)).ids)


def test_openai_tool_round_trip(chat, folders):
    messages = user("Is it warm?")
    first = chat("tools", messages, tools=TOOLS).choices[0]
    assert (first.message.content, first.finish_reason) == ("Let me look.", "tool_calls")
    (call,) = first.message.tool_calls
    assert call.function.name in ("weather", "time")
    assert json.loads(call.function.arguments)["city"] in CITIES
    result = {"role": "tool", "tool_call_id": call.id, "content": "20 degrees"}
    messages += [first.message.model_dump(), result]
    second = chat("tools", messages, tools=TOOLS, tool_choice="none", max_tokens=1)
    assert second.choices[0].message.tool_calls is None
    assert second.usage.prompt_tokens == rendered_tokens(folders["tools"], messages, tools=TOOLS)


def test_tool_choice_and_parallel_calls(chat):
    def names(**options):
        choice = chat("tools", user("x"), tools=TOOLS, **options).choices[0]
        calls = choice.message.tool_calls
        assert len({call.id for call in calls}) == len(calls)
        return [call.function.name for call in calls], choice.finish_reason

    for name in ("weather", "time"):
        named = {"type": "function", "function": {"name": name}}
        assert names(tool_choice=named) == ([name], "tool_calls")
    eager = {"tool_choice": "required", "max_tokens": 200}
    eager["logit_bias"] = {str(TOKENIZER.token_to_id("<|end_of_text|>")): -100}
    several, reason = names(**eager)
    assert (len(several) > 1, reason) == (True, "length")
    assert names(parallel_tool_calls=False, **eager) == (several[:1], "tool_calls")


def test_ollama_tool_round_trip(llama, folders):
    messages = user("Is it warm?")
    first = llama.chat("tools", messages, tools=TOOLS)
    (call,) = first.message.tool_calls
    assert call.function.arguments["city"] in CITIES
    stream = llama.chat("tools", messages, tools=TOOLS, stream=True)
    assert [c for piece in stream for c in piece.message.tool_calls or []] == [call]
    cut = llama.chat("tools", messages, tools=TOOLS, options={"num_predict": first.eval_count - 6})
    assert (cut.message.tool_calls, cut.done_reason) == (None, "length")

    messages += [first.message.model_dump(), {"role": "tool", "content": "20 degrees"}]
    second = llama.chat("tools", messages, options={"num_predict": 1})
    assert second.prompt_eval_count == rendered_tokens(folders["tools"], messages)


def test_langchain_tool_round_trip(langchain):
    model = langchain("tools").bind_tools(TOOLS)
    question = HumanMessage("Is it warm?")
    first = model.invoke([question])
    (call,) = first.tool_calls
    assert call["args"]["city"] in CITIES
    start, *rest = model.stream([question])
    (streamed,) = sum(rest, start).tool_calls
    assert (streamed["name"], streamed["args"]) == (call["name"], call["args"])
    result = "20 degrees " * 50
    second = model.invoke([question, first, ToolMessage(result, tool_call_id=call["id"])])
    grown = second.usage_metadata["input_tokens"] - first.usage_metadata["input_tokens"]
    assert grown > len(token_ids(result))


def test_documents_reach_the_template_in_each_spelling(chat, folders):
    documents = [{"doc_id": "1", "text": "The total is 20."}]
    expected = rendered_tokens(folders["tools"], user("x"), documents=documents)
    as_message = [{"role": "document 1", "content": documents[0]["text"]}, *user("x")]
    for messages, extra in (
        (user("x"), {"documents": documents}),
        (user("x"), {"chat_template_kwargs": {"documents": documents}}),
        (as_message, {}),
    ):
        assert (
            chat("tools", messages, max_tokens=1, extra_body=extra).usage.prompt_tokens == expected
        )


def test_thinking_comes_apart_from_the_answer(chat, llama):
    expected = ("Twenty, I think.", "It is 20.")
    for extra in (
        {"reasoning_effort": "high"},
        {"chat_template_kwargs": {"enable_thinking": True}},
    ):
        message = chat("thinker", user("x"), extra_body=extra).choices[0].message
        assert (message.reasoning_content, message.content) == expected
    message = llama.chat("thinker", user("x"), think=True).message
    assert (message.thinking, message.content) == expected
    plain = llama.generate("thinker", "x", think=False)
    assert (plain.thinking, plain.response) == (None, expected[1])
