"""The server's guards, limits and queue, and what it does when things go wrong."""

import base64
import http.client
import io
import json
import os
import re
import secrets
import select
import shutil
import signal
import socket
from contextlib import ExitStack

import numpy as np
import pytest
from command_line import LONG_CONTEXT, Program, lengthen_context, token_ids
from image_files import exif, saved
from pdf_files import pdf, text_page
from PIL import Image
from reference.checkpoints import TOKENIZER, VOCAB_SIZE, write_checkpoint
from server import soak, soak_model
from serving import CHAT, COMPLETIONS, PATIENCE, Server, user

ASK = {"messages": user("What is the total?"), "max_tokens": 4}
ENDLESS = {"prompt": "the", "ignore_eos": True}
POISON = "~"
MIB = 1 << 20


def png(size=(40, 30), mode="RGBA"):
    file = io.BytesIO()
    Image.new(mode, size).save(file, "PNG")
    return file.getvalue()


def lengthen_and_poison(checkpoint):
    lengthen_context(checkpoint)
    checkpoint.tensors["model.embed_tokens.weight"][TOKENIZER.token_to_id(POISON)] = np.nan
    checkpoint.tensors["lm_head.weight"][TOKENIZER.token_to_id(POISON)] = 0


@pytest.fixture(scope="module")
def vision_model(tmp_path_factory):
    return write_checkpoint("vision", tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="module")
def long_model(tmp_path_factory):
    return write_checkpoint("llama", tmp_path_factory.mktemp("long"), lengthen_and_poison)


@pytest.fixture(scope="module")
def server(build, vision_model):
    allowed = "--allow-host", "felsic.test", "--allow-origin", "http://app.test:3000"
    with Server(build, vision_model, "--threads", 1, *allowed) as started:
        yield started


@pytest.fixture
def narrow(build, long_model):
    """It runs one answer, and one more may wait."""
    options = "--parallel", 1, "--queue", 1, "--keep-alive", 0.01, "--threads", 1
    with Server(build, long_model, *options) as started:
        yield started


def refusal(server, body, path=CHAT, status=400):
    reply = server.call(path, body)
    assert reply.status == status, reply.body
    error = reply.json()["error"]
    return error if path.startswith("/api/") else error["message"]


def content(server, body):
    return server.json(CHAT, body)["choices"][0]["message"]["content"]


def test_unknown_fields_nulls_and_neutral_values_are_harmless(server):
    nulls = """model temperature top_p n stop seed stream stream_options logprobs top_logprobs tools
    tool_choice logit_bias response_format max_completion_tokens documents functions audio"""
    neutral = {"tools": [], "modalities": ["text"], "typical_p": 1.0, "min_tokens": 0, "top_k": -1}
    neutral |= {"response_format": {"type": "text"}, "tool_choice": "auto", "max_tokens": 4.0}
    expected = content(server, ASK)
    for extra in (dict.fromkeys(nulls.split()), neutral, {"model": "gpt-4o", "new": {"a": [1]}}):
        assert content(server, ASK | extra) == expected
    assert (
        content(server, b"\xef\xbb\xbf" + json.dumps(ASK, indent=1).encode() + b"\r\n") == expected
    )


def test_a_plain_reply_has_what_docling_needs(server):
    reply = server.call(CHAT, {"messages": user(png(), "Describe."), "max_tokens": 2})
    body = reply.json()
    assert isinstance(body["id"], str) and isinstance(body["created"], int)
    assert {"index", "message", "finish_reason"} <= body["choices"][0].keys()
    assert {"prompt_tokens", "completion_tokens", "total_tokens"} <= body["usage"].keys()
    stream = server.call(CHAT, ASK | {"stream": True})
    assert stream.headers["Content-Type"] == "text/event-stream; charset=utf-8"
    assert stream.body.endswith(b"data: [DONE]\n\n")


@pytest.mark.parametrize(
    ("path", "extra", "named"),
    [
        (CHAT, {"temperature": "hot"}, "temperature"),
        (CHAT, {"temperature": float("nan")}, "temperature"),
        (CHAT, {"top_p": 1.5}, "top_p"),
        (CHAT, {"max_tokens": 1.5}, "max_tokens"),
        (CHAT, {"n": 129}, "n must"),
        (CHAT, {"seed": "7"}, "seed"),
        (CHAT, {"stream": "yes"}, "stream"),
        (CHAT, {"stop": ["a", 1]}, "stop"),
        (CHAT, {"stop": "a\0b"}, "stop"),
        (CHAT, {"stop": ["a"] * 65}, "stop"),
        (CHAT, {"stop": "a" * 1025}, "stop"),
        (CHAT, {"logit_bias": {str(VOCAB_SIZE): 1}}, "logit_bias"),
        (CHAT, {"logit_bias": {"€" * 40: 1}}, "logit_bias"),
        (CHAT, {"logit_bias": {"5": 101}}, "logit_bias.5"),
        (CHAT, {"logprobs": True, "top_logprobs": 21}, "top_logprobs"),
        (CHAT, {"top_logprobs": 2}, "top_logprobs"),
        (CHAT, {"messages": []}, "messages"),
        (CHAT, {"messages": ["hello"]}, "messages[0]"),
        (CHAT, {"messages": [{"content": "hello"}]}, "role"),
        (CHAT, {"messages": user({"type": "input_audio"})}, "messages[0].content[0].type"),
        (CHAT, {"messages": user({"type": "image_url"})}, "messages[0].content[0].image_url"),
        (CHAT, {"modalities": ["text", "audio"]}, "modalities"),
        (CHAT, {"functions": [{"name": "f"}]}, "functions"),
        (CHAT, {"web_search_options": {}}, "web_search_options"),
        (CHAT, {"reasoning_effort": "high"}, "reasoning_effort"),
        (CHAT, {"tool_choice": "required"}, "tool_choice"),
        (CHAT, {"tools": [{"type": "function", "function": {"name": "f"}}]}, "tools"),
        (CHAT, {"documents": [{"text": "x"}]}, "documents"),
        (CHAT, {"chat_template_kwargs": {"messages": []}}, "chat_template_kwargs.messages"),
        (CHAT, {"response_format": {"type": "yaml"}}, "response_format.type"),
        (CHAT, {"response_format": {"type": "json_schema"}}, "json_schema.schema"),
        (CHAT, {"structured_outputs": {"regex": "a+"}}, "structured_outputs.regex"),
        (CHAT, {"guided_json": {"not": {"type": "string"}}, "stream": True}, "not"),
        (COMPLETIONS, {}, "prompt"),
        (COMPLETIONS, {"prompt": [1, 2.5]}, "prompt"),
        (COMPLETIONS, {"prompt": [VOCAB_SIZE]}, "vocab_size"),
        (COMPLETIONS, {"prompt": ["a"] * 65, "n": 2}, "128 answers"),
        (COMPLETIONS, {"prompt": "a", "suffix": "b"}, "suffix"),
        (COMPLETIONS, {"prompt": "a", "echo": True}, "echo"),
        (COMPLETIONS, {"prompt": "a", "best_of": 2}, "best_of"),
        ("/api/chat", {"think": True}, "think"),
        ("/api/chat", {"format": "yaml"}, "format"),
        ("/api/chat", {"options": {"mirostat": 2}}, "options.mirostat"),
        ("/api/chat", {"options": {"repeat_penalty": 2, "repeat_last_n": 64}}, "repeat_last_n"),
        ("/api/generate", {"prompt": "a", "context": [1]}, "context"),
        ("/api/generate", {"prompt": "a", "template": "{{ .Prompt }}"}, "template"),
        ("/api/generate", {"prompt": "a", "images": [None]}, "images"),
    ],
)
def test_a_field_that_cannot_be_honoured_is_named(server, path, extra, named):
    assert named in refusal(server, ASK | extra, path)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (b"", "JSON object"),
        (b"[1]", "JSON object"),
        (b"{'messages': []}", "double quotes"),
        (b'{"messages": [', "cut short"),
        (b'{"a": 1,}', "invalid JSON"),
        (b'{"a": 1} {}', "invalid JSON"),
        (b'{"a": 1}\0x', "invalid JSON"),
        (b'{"a": "\\ud83d\\u', "cut short"),
        (b'{"a": "\xe9"}', "UTF-8"),
        (b'{"a":' + b"[" * 49 + b"]" * 49 + b"}", "nested over 48"),
        (b'{"a":[' + b"{}," * 130_000 + b"0]}", "over 250000 values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_body_is_refused(server, body, said):
    assert said in refusal(server, body)


def test_punctuation_in_text_counts_against_no_limit(server):
    nested = json.loads("[" * 47 + "0" + "]" * 47)
    assert content(server, ASK | {"note": "\\\"'[{," * 200_000, "a": nested}) == content(
        server, ASK
    )


def test_one_token_too_many_is_refused_with_both_counts(server):
    reply = server.call(COMPLETIONS, {"prompt": [5] * 4097, "stream": True})
    assert (reply.status, reply.json()["error"]["code"]) == (400, "context_length_exceeded")
    assert re.search("4097.*4096", reply.json()["error"]["message"])


def test_a_text_far_past_the_context_is_not_even_counted(server):
    said = refusal(server, {"prompt": "a" * 2 * MIB}, COMPLETIONS)
    assert said == f"the prompt has {2 * MIB} bytes, but the context holds 4096 tokens"


def test_users_text_spells_no_control_token(server):
    def tokens(text):
        return server.json(CHAT, ASK | {"messages": user(text)})["usage"]["prompt_tokens"]

    assert tokens("<image><|end_of_text|>") - tokens("") > 10
    assert tokens("a\0b") == tokens("ab") + 1


def test_an_image_is_never_fetched_or_read_from_a_file(server, tmp_path):
    (tmp_path / "secret.png").write_bytes(png())
    with socket.create_server(("127.0.0.1", 0)) as trap:
        http_url = f"http://127.0.0.1:{trap.getsockname()[1]}/secret.png"
        for place in (http_url, (tmp_path / "secret.png").as_uri(), str(tmp_path / "secret.png")):
            part = {"type": "image_url", "image_url": {"url": place}}
            assert "fetches no URL" in refusal(server, {"messages": user(part)})
            assert "reads no file" in refusal(server, {"images": [place]}, "/api/generate")
            assert "$ref" in refusal(server, ASK | {"guided_json": {"$ref": place}})
        assert not select.select([trap], [], [], 0)[0]


def test_base64_in_each_of_its_forms(server):
    file = io.BytesIO()
    Image.effect_noise((40, 30), 60).save(file, "WEBP")
    data = file.getvalue() + b"\xff" * (4 - file.tell() % 3)
    forms = base64.b64encode(data), base64.encodebytes(data), base64.urlsafe_b64encode(data)
    plans = [server.json("/tiles", {"image": form.decode().rstrip("=")}) for form in forms]
    assert [plan["width"] for plan in plans] == [40] * 3


def test_bad_and_excessive_images_are_refused(server):
    assert "image 2" in refusal(server, {"messages": user(png(), png()[:60]), "stream": True})
    many = io.BytesIO()
    Image.new("L", (9, 9)).save(
        many, "TIFF", save_all=True, append_images=[Image.new("L", (9, 9))] * 31
    )
    assert "33 images or pages" in refusal(server, {"messages": user(many.getvalue(), png())})
    assert "limit is 32" in refusal(server, {"messages": user(*[png()] * 33)})
    assert "180 megapixels in all" in refusal(
        server, {"messages": user(*[png((9500, 9500), "1")] * 2)}
    )
    assert server.call(CHAT, {"messages": user(png()), "max_tokens": 1}).status == 200


def test_the_body_has_a_limit(server):
    padded = json.dumps(ASK).encode().ljust(64 * MIB)
    assert server.call(CHAT, padded).status == 200
    assert "64 MiB" in refusal(server, padded + b" ", status=413)
    assert "64 MiB" in refusal(server, iter([padded, b" "]), status=413)
    assert server.call(CHAT, b"", {"Content-Length": str(1 << 40)}).status == 413


def test_all_bodies_together_have_a_limit(build, vision_model):
    with Server(build, vision_model) as server, ExitStack() as stack:
        for _ in range(8):
            unfinished = {"Content-Length": str(64 * MIB)}
            stack.enter_context(server.send(CHAT, bytes(64 * MIB - 1), unfinished))
        server.wait_until(lambda: server.call("/api/show", b"{}".ljust(9)).status == 429)
        stack.close()
        server.wait_until(lambda: server.call(CHAT, ASK).status == 200)


def test_headers_and_connections_have_limits(build, vision_model):
    with Server(build, vision_model) as server, ExitStack() as stack:
        held = [stack.enter_context(server.connect()) for _ in range(512)]
        with pytest.raises(ConnectionError):
            server.call("/health")
        held[0].sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\nA: " + b"a" * (64 << 10))
        assert held[0].recv(12) == b"HTTP/1.1 431"
        held[-1].sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert held[-1].recv(12) == b"HTTP/1.1 200"


def test_paths_and_methods(server):
    assert "/v1/embeddings" in refusal(server, {}, "/v1/embeddings", 404)
    assert "/api/pull" in refusal(server, {}, "/api/pull", 404)
    assert server.call("/web/../../etc/passwd").status == 404
    wrong = server.call(CHAT)
    assert (wrong.status, wrong.headers["Allow"]) == (405, "POST")
    assert server.call("/", method="HEAD").status == 200
    assert server.json("/health?probe=1") == {"status": "ok"}
    assert server.json("/v1/models/")["data"][0]["id"] == "tiny"


def test_the_page_and_its_files_are_built_in(server):
    page = server.call("/")
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    wanted, seen = set(re.findall(r'"web/([\w.]+)"', page.body.decode())), set()
    while wanted - seen:
        seen.add(name := min(wanted - seen))
        file = server.call(f"/web/{name}")
        assert file.status == 200
        wanted |= set(re.findall(r'from "\./([\w.]+)"', file.body.decode()))
    assert {"style.css", "app.js", "tables.js"} <= seen


def test_one_connection_serves_many_requests(server):
    with server.send("/health") as call:
        call.response().read()
        first = call.connection.sock
        for extra, status in (({}, 200), ({"stream": True}, 200), ({"n": 0}, 400), ({}, 200)):
            call.connection.request("POST", CHAT, json.dumps(ASK | extra))
            response = call.connection.getresponse()
            assert response.status == status and response.read()
        assert call.connection.sock is first


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((own, 200) for own in ("localhost", "LOCALHOST:80", "[::1]:8000", "felsic.test:1")),
        *((foreign, 403) for foreign in ("other.test", "localhost.other.test", "192.0.2.1", "")),
        *(
            (odd, 403)
            for odd in ("127.0.0.1.other.test", "localhost:1@other.test", "[::1", "a" * 300)
        ),
    ],
)
def test_a_foreign_host_is_refused(server, host, status):
    assert server.call("/v1/models", headers={"Host": host}).status == status


def test_a_foreign_origin_is_refused(server):
    for origin in ("http://other.test", "null", "http://127.0.0.1:1", f"{server.url}.other.test"):
        for method in ("POST", "OPTIONS"):
            reply = server.call(CHAT, ASK, {"Origin": origin}, method)
            assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (403, None)
    assert server.call(CHAT, ASK, {"Origin": server.url}).status == 200
    listed = {"Origin": "http://app.test:3000", "Access-Control-Request-Headers": "authorization"}
    for reply in (server.call(CHAT, None, listed, "OPTIONS"), server.call(CHAT, ASK, listed)):
        assert reply.status in (200, 204)
        assert reply.headers["Access-Control-Allow-Origin"] == listed["Origin"]
        assert reply.headers["Access-Control-Allow-Headers"] == "authorization"


def test_another_address_needs_a_key(build, vision_model):
    wide = vision_model, "--host", "0.0.0.0"
    assert "--api-key" in Program(build).error("serve", *wide)
    assert "empty" in Program(build).error("serve", *wide, "--api-key", "")
    key = secrets.token_hex()
    with Server(build, *wide, env=os.environ | {"FELSIC_API_KEY": key}) as server:
        right = {"Authorization": f"Bearer {key}"}
        for wrong in ("", key, f"Bearer {key}0", f"Bearer {key[:-1]}", f"Bearer {key[:-1]}g"):
            assert server.call(CHAT, ASK, {"Authorization": wrong}).status == 401
        for path in ("/v1/models", "/api/tags", "/metrics", "/unknown"):
            assert server.call(path).status == 401
        assert server.call("/health").status == server.call("/").status == 200
        assert server.call(CHAT, ASK, right).status == 200
        assert server.call(CHAT, ASK, right | {"Host": "192.0.2.1:80"}).status == 200
        assert server.call(CHAT, ASK, right | {"Host": "other.test"}).status == 403
        assert key not in server.log()


def test_a_server_that_cannot_start_says_why(build, server, vision_model):
    def error(*words):
        return Program(build).error("serve", *words)

    assert "in use" in error("no-model", "--port", server.port)
    assert "two models are called tiny" in error(vision_model, vision_model, "--port", 0)
    assert "no-model" in error(vision_model, "no-model", "--port", 0)
    assert "--host" in error(vision_model, "--host", "somewhere")
    assert "--allow-origin" in error(vision_model, "--allow-origin", "*")


def test_options_give_the_defaults(build, vision_model):
    with Server(build, vision_model, "--max-tokens", 3, "--prefix-cache", 0) as server:
        for extra, expected in (({}, 3), ({"max_tokens": 5}, 5)):
            usage = server.json(COMPLETIONS, {"prompt": [5] * 300, "ignore_eos": True} | extra)[
                "usage"
            ]
            assert usage["completion_tokens"] == expected
            assert usage["prompt_tokens_details"]["cached_tokens"] == 0


def test_hub_ollama_and_lm_studio_names_select_a_model(build, long_model, tmp_path):
    names = {
        "ibm-granite/granite-vision-3.3-2b": """granite-vision-3.3-2b granite3.3-vision:2b
            ibm/granite3.3-vision:2b IBM-Granite/Granite-Vision-3.3-2B granite3.3-vision:latest""",
        "granite-vision-3.2-2b": "granite3.2-vision:2b ibm-granite/granite-vision-3.2-2b",
        "granite-3.3-2b-instruct": "granite3.3:2b ibm/granite3.3:2b-instruct-q8_0",
        "granite-4.0-micro": "granite4:micro granite4:3b ibm/granite-4-micro",
        "granite-4.0-h-micro": "granite4:micro-h granite4:3b-h ibm/granite-4-h-micro@q4_k_m",
    }
    folders = [tmp_path / "models--ibm-granite--granite-vision-3.3-2b" / "snapshots" / "0a1b"]
    folders += [tmp_path / name for name in [*list(names)[1:], 'an "odd" one']]
    for folder in folders:
        folder.mkdir(parents=True)
        for file in long_model.iterdir():
            os.link(file, folder / file.name)
    with Server(build, *folders, "--threads", 1, "--precision", "f32") as server:
        for model, aliases in names.items():
            for alias in (model, *aliases.split()):
                assert server.json(CHAT, ASK | {"model": alias})["model"] == model, alias
        for other in ("granite3.2:2b", "granite3.3:8b", "granite4:tiny-h", "latest", "-" * 99):
            assert "not found" in refusal(server, ASK | {"model": other}, status=404)
        assert "could mean several" in refusal(server, ASK | {"model": "granite-vision"})
        assert "model is needed" in refusal(server, ASK)
        assert server.metric("answers_running", model="an__odd__one") == 0


def test_a_full_queue_is_a_429_and_a_disconnect_makes_room(narrow):
    with narrow.send(COMPLETIONS, ENDLESS | {"stream": True}):
        narrow.wait_for_answers(1)
        with narrow.send(COMPLETIONS, ENDLESS):
            narrow.wait_for_answers(1, waiting=1)
            for path in (CHAT, "/api/chat"):
                reply = narrow.call(path, ASK)
                assert (reply.status, reply.headers["Retry-After"]) == (429, "5")
        narrow.wait_until(lambda: narrow.metric("requests_total", status="499") == 1)
        queued = narrow.send(CHAT, ASK)
        narrow.wait_for_answers(1, waiting=1)
    assert queued.finish().json()["usage"]["completion_tokens"] == 4
    assert narrow.metric("generated_tokens_total") < LONG_CONTEXT / 2


def test_a_refused_request_gives_its_place_back(narrow):
    for _ in range(3):
        assert "vocab_size" in refusal(narrow, {"prompt": [-1]}, COMPLETIONS)


def test_a_disconnect_is_noticed_with_nothing_to_send(build, long_model):
    with Server(build, long_model, "--keep-alive", 3600, "--threads", 1) as server:
        for body, counter in (
            ({"prompt": [5] * (LONG_CONTEXT - 1), "stream": True}, "prompt_tokens_total"),
            (ENDLESS | {"n": 2}, "generated_tokens_total"),
        ):
            with server.send(COMPLETIONS, body):
                server.wait_until(lambda counter=counter: server.metric(counter) > 0)
            server.wait_for_answers(0)
            assert server.metric(counter) < LONG_CONTEXT / 2


def test_a_client_that_does_not_read_holds_nobody_up(narrow):
    large = ENDLESS | {"stream": True, "logprobs": 20, "max_tokens": 100, "n": 100}
    large["logit_bias"] = {str(TOKENIZER.token_to_id(POISON)): -100}
    with narrow.send(COMPLETIONS, large) as stalled:
        stalled.response()
        assert narrow.call(CHAT, ASK).json()["usage"]["completion_tokens"] == 4
        choices = [record["choices"][0] for record in stalled.finish().records()]
    assert sum(len(c["logprobs"]["tokens"]) for c in choices if c["logprobs"]) == 100 * 100


def wait_in_the_queue(server, path, body):
    """Returns a call that has been sent keep-alives, and whose turn then came."""
    with server.send(COMPLETIONS, ENDLESS):
        server.wait_for_answers(1)
        call = server.send(path, body)
        assert call.response().status == 200
        assert call.response().peek(1)
    return call


def test_keep_alives_say_nothing(narrow):
    plain = wait_in_the_queue(narrow, CHAT, ASK).finish()
    assert plain.body.startswith(b" ")
    expected = plain.json()["choices"][0]["message"]["content"]
    events = wait_in_the_queue(narrow, CHAT, ASK | {"stream": True}).finish()
    assert events.body.startswith(b": keep-alive\n\n")
    assert (
        "".join(r["choices"][0]["delta"].get("content", "") for r in events.records()) == expected
    )
    lines = wait_in_the_queue(narrow, "/api/chat", ASK | {"num_predict": 4}).finish()
    pieces = [json.loads(line)["message"]["content"] for line in lines.body.splitlines()]
    assert (pieces[0], "".join(pieces)) == ("", expected)


def test_a_failure_after_the_headers_is_visible(narrow):
    doomed = {"messages": user(POISON)}
    events = wait_in_the_queue(narrow, CHAT, doomed | {"stream": True}).finish()
    assert "non-finite" in events.records()[-1]["error"]["message"]
    assert b"[DONE]" not in events.body
    lines = wait_in_the_queue(narrow, "/api/chat", doomed).finish()
    assert "non-finite" in lines.records()[-1]["error"]
    with pytest.raises(http.client.IncompleteRead):
        wait_in_the_queue(narrow, CHAT, doomed).finish()
    narrow.wait_until(lambda: narrow.metric("requests_total", status="500") == 3)


def test_an_early_failure_has_its_status(build, long_model):
    with Server(build, long_model, "--keep-alive", 3600) as server:
        for streams in (False, True):
            doomed = {"messages": user(POISON), "stream": streams, "n": 2}
            assert "non-finite" in refusal(server, doomed, status=500)
        assert server.call(CHAT, ASK).status == 200


def test_sigterm_drains(narrow):
    with narrow.send(COMPLETIONS, ENDLESS):
        narrow.wait_for_answers(1)
        queued = narrow.send(CHAT, ASK)
        narrow.wait_for_answers(1, waiting=1)
        narrow.process.send_signal(signal.SIGTERM)
        narrow.wait_until(lambda: narrow.call("/health").status == 503)
        assert "shutting down" in refusal(narrow, ASK, status=503)
    assert queued.finish().json()["usage"]["completion_tokens"] == 4
    assert narrow.process.wait(PATIENCE) == 0


def test_a_second_signal_breaks_requests_off(narrow):
    call = narrow.send(COMPLETIONS, ENDLESS | {"stream": True})
    call.response()
    narrow.process.send_signal(signal.SIGINT)
    narrow.wait_until(lambda: "finishing 1 request;" in narrow.log())
    narrow.process.send_signal(signal.SIGINT)
    with pytest.raises(http.client.IncompleteRead):
        call.finish()
    assert narrow.process.wait(PATIENCE) == 0


def test_the_log_and_the_metrics_count_and_hold_no_text(build, vision_model):
    secret = "confidential"
    with Server(build, vision_model) as server:
        reply = server.json(COMPLETIONS, {"prompt": secret, "max_tokens": 3, "model": secret})
        server.wait_until(server.log)
        server.call(CHAT, {"messages": user({"type": secret})})
        server.call(f"/{secret}?{secret}", headers={"Host": secret}, method=secret)
        server.call(f"/v1/models/{secret}")
        server.wait_until(lambda: server.log().count("\n") == 4)
        line = dict(pair.split("=") for pair in server.log().splitlines()[0].split())
        tokens = len(token_ids(secret))
        assert reply["id"].endswith(line["id"])
        assert (line["route"], line["status"], line["model"]) == (COMPLETIONS, "200", "tiny")
        assert (line["prompt_tokens"], line["completion_tokens"]) == (str(tokens), "3")
        assert secret not in server.log() + server.call("/metrics").body.decode()
        assert server.metric("requests_total", route=COMPLETIONS, status="200") == 1
        assert server.metric("prompt_tokens_total", model="tiny") == tokens
        assert server.metric("generated_tokens_total") == 3
        assert server.metric("first_token_seconds_bucket", le="+Inf") == 1
        assert server.metric("answer_seconds_count") == 1


def test_mixed_requests_leave_the_server_well(build, tmp_path):
    outcome = soak(build, soak_model(tmp_path), 120)
    assert outcome["statuses"].keys() >= {"200", "400", "499"}
    assert max(outcome["statuses"]) < "500"


@pytest.mark.parametrize("count", [1, 6])
def test_slow_pdfs_hold_up_no_other_kind_of_request(build, vision_model, tmp_path, count):
    """The stand-in waits while the gate is there. One slow PDF leaves room for another."""
    gate, stand_in = tmp_path / "gate", tmp_path / "pdftoppm"
    gate.mkdir()
    waits = f"grep -q Slow /dev/stdin && touch '{gate}'/$$ && while [ -d '{gate}' ]"
    draws = f"exec '{shutil.which('pdftoppm')}' \"$@\""
    stand_in.write_text(f"#!/bin/sh\n{waits}; do sleep 0.02; done\n{draws}\n")
    stand_in.chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    slow, quick = (pdf(text_page(text, width=90, height=30)) for text in ("Slow", "A"))
    with Server(build, vision_model, "--threads", 1, env=os.environ | path) as server:
        calls = [
            server.send(CHAT, ASK | {"messages": user(png(), slow, "x")}) for _ in range(count)
        ]
        server.wait_until(lambda: len(list(gate.iterdir())) >= min(count, 4))
        for other in ["text", png(), *[quick] * (count == 1)]:
            content(server, ASK | {"messages": user(other, "x")})
        gate.rename(tmp_path / "open")
        assert [call.finish().status for call in calls] == [200] * count


def test_a_photo_is_turned_upright_with_no_other_program(build, vision_model):
    upright = Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 50, 3), np.uint8))
    turned = saved(upright.rotate(90, expand=True), "WEBP", lossless=True, exif=exif(6, ">"))

    def answer(image):
        message = {"role": "user", "content": "x", "images": [base64.b64encode(image).decode()]}
        body = {"messages": [message], "stream": False, "logprobs": True, "num_predict": 2}
        return server.json("/api/chat", body)["logprobs"]

    with Server(build, vision_model, "--threads", 1, env=os.environ | {"PATH": ""}) as server:
        assert answer(turned) == answer(saved(upright, "PNG")) != answer(png((50, 20)))


@pytest.mark.parametrize("name", ["max_tokens", "max_completion_tokens"])
def test_either_name_caps_an_answer_and_says_so(server, name):
    reply = server.json(CHAT, {"messages": user("x"), "ignore_eos": True, name: 3})
    assert (reply["usage"]["completion_tokens"], reply["choices"][0]["finish_reason"]) == (
        3,
        "length",
    )


def test_no_client_turns_on_a_prefix_cache_that_is_off(build, long_model):
    body = ASK | {"cache_prompt": True}
    with Server(build, long_model, "--prefix-cache", 0, "--threads", 1) as server:
        usages = [server.json(CHAT, body)["usage"] for _ in range(2)]
    assert [usage["prompt_tokens_details"]["cached_tokens"] for usage in usages] == [0, 0]
