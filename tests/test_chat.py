"""The chat of `felsic run`, on a pseudo-terminal."""

import json
import time
from pathlib import Path

import pytest
from command_line import LONG_CONTEXT, Program, Terminal, chat_text, lengthen_context
from reference import cases
from reference.checkpoints import write_checkpoint

OPTIONS = "--max-tokens", 6, "--ignore-eos"
CTRL_C, CTRL_D, UP = "\x03", "\x04", "\x1b[A"
PASTE_START, PASTE_END, PASTING_OFF, ALT_ENTER = "\x1b[200~", "\x1b[201~", "\x1b[?2004l", "\x1b\r"


@pytest.fixture(scope="module")
def felsic(build):
    return Program(build)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_checkpoint("llama", tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="module")
def vision(tmp_path_factory):
    return write_checkpoint("vision", tmp_path_factory.mktemp("vision"))


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return cases.write_images(tmp_path_factory.mktemp("two words"))["small"]


class Chat(Terminal):
    """Its answers come down a pipe, as JSON."""

    def __init__(self, felsic, model, *options):
        super().__init__(felsic, "run", model, "--json", *OPTIONS, *options, piped=True)
        self.expect("> ")

    def enter(self, line):
        """Returns what the screen shows between the line and the next prompt."""
        self.type(line + "\n")
        self.expect("\n")
        return self.expect("> ")

    def result(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, line):
        self.enter(line)
        return self.result()

    def leave(self):
        self.type("/exit\n")
        self.finish()
        assert self.process.stdout.read() == b""


def wait_until_reading(process):
    """A control key means something else until the editor is asleep in its read."""
    while Path(f"/proc/{process.pid}/stat").read_text().split()[2] in "RD":
        time.sleep(0.001)


def essence(result):
    return result["prompt_tokens"], result["token_ids"]


def at_once(felsic, model, *messages, images=()):
    """The answer to a whole conversation, rendered by jinja2 and read from scratch."""
    options = [word for image in images for word in ("-i", image)]
    text = chat_text(*messages).encode()
    return essence(felsic.json("run", model, "--raw", *OPTIONS, *options, stdin=text))


def test_later_turns_see_and_reuse_earlier_ones(felsic, model):
    system, question = ("system", "Count."), ("user", "Où est le total, 日本?")
    with Chat(felsic, model, "--system", system[1]) as chat:
        first, second = chat.ask(question[1]), chat.ask("/etc/page is what?")
        chat.enter("/clear")
        again = chat.ask(question[1])
        chat.leave()
    assert essence(first) == essence(again) == at_once(felsic, model, system, question)
    later = ("assistant", first["text"]), ("user", "/etc/page is what?")
    assert essence(second) == at_once(felsic, model, system, question, *later)
    assert first["reused_tokens"] == 0 and second["reused_tokens"] >= first["prompt_tokens"]


def test_an_image_goes_with_the_next_message_and_is_encoded_once(felsic, vision, image):
    with Chat(felsic, vision) as chat:
        assert "No such file" in chat.enter("/image absent.png")
        for spelling in (image, str(image).replace(" ", "\\ "), f"'{image}' "):
            chat.enter("/clear")
            assert "next message" in chat.enter(f"/image {spelling}")
        first, second = chat.ask("What is it?"), chat.ask("And the total?")
        chat.enter("/clear")
        cleared = chat.ask("Hello")
        chat.leave()
    turn = "user", [{"type": "image"}, {"type": "text", "text": "What is it?"}]
    later = ("assistant", first["text"]), ("user", "And the total?")
    assert essence(first) == at_once(felsic, vision, turn, images=[image])
    assert essence(second) == at_once(felsic, vision, turn, *later, images=[image])
    assert first["timings"]["vision_s"] > 0 == second["timings"]["vision_s"]
    assert essence(cleared) == at_once(felsic, vision, ("user", "Hello"))


def test_mistakes_do_not_end_the_chat_or_stay_in_it(felsic, model, image):
    with Chat(felsic, model, "--context", 100) as chat:
        assert "/image FILE" in chat.enter("/help")
        assert "felsic: there is no command /quit" in chat.enter("/quit")
        assert "felsic: this model takes no images" in chat.enter(f"/image {image}")
        assert "felsic" not in chat.enter("  ")
        chat.type("x" * 200 + "\n")
        chat.expect("felsic: ")
        assert "100" in chat.expect("> ")
        result = chat.ask("Hello")
        chat.leave()
    assert essence(result) == at_once(felsic, model, ("user", "Hello"))


def test_lines_can_be_recalled_and_edited(felsic, model):
    with Chat(felsic, model) as chat:
        chat.ask("the page")
        chat.enter("/clear")
        result = chat.ask(UP + UP + "\x7f" * 4 + "total")
        chat.leave()
    assert essence(result) == at_once(felsic, model, ("user", "the total"))


@pytest.mark.parametrize("newline", ["\r", "\n", "\r\n"])
def test_pasted_lines_are_one_message(felsic, model, newline):
    text = "/total of\n\n\tthe page, é\n" + "row " * 40 + "\n"
    with Chat(felsic, model) as chat:
        chat.type(PASTE_START + text.replace("\n", newline) + PASTE_END + "is" + ALT_ENTER + "?\n")
        result = chat.result()
        chat.expect(PASTING_OFF)
        chat.expect("> ")
        chat.leave()
    assert essence(result) == at_once(felsic, model, ("user", text + "is\n?"))


def test_ctrl_c_stops_an_answer_and_not_the_chat(felsic, tmp_path):
    write_checkpoint("llama", tmp_path, lengthen_context)
    with Chat(felsic, tmp_path, "--max-tokens", LONG_CONTEXT) as chat:
        for _ in range(2):
            chat.type("Go on\n")
            chat.expect("prefill [")
            chat.type(CTRL_C)
            assert chat.result()["finish_reason"] == "interrupted"
            chat.expect("> ")
        chat.leave()


def test_ctrl_c_drops_the_line_being_typed(felsic, model):
    with Chat(felsic, model) as chat:
        chat.type("unwanted")
        chat.expect("unwanted")
        wait_until_reading(chat.process)
        chat.type(CTRL_C)
        chat.expect("> ")
        result = chat.ask("Hello")
        chat.leave()
    assert essence(result) == at_once(felsic, model, ("user", "Hello"))


def test_answers_show_on_the_terminal_and_ctrl_d_leaves(felsic, model):
    text = felsic.json("run", model, "Hello", *OPTIONS)["text"]
    with Terminal(felsic, "run", model, *OPTIONS) as terminal:
        terminal.expect("> ")
        terminal.type("Hello\n")
        assert text.replace("\n", "\r\n") in terminal.expect("felsic: the answer was cut")
        terminal.expect("> ")
        wait_until_reading(terminal.process)
        terminal.type(CTRL_D)
        terminal.finish()
