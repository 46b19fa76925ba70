"""`felsic run` keeps a model's reasoning out of its answer."""

import dialects
from command_line import Program
from reference.checkpoints import write_checkpoint
from scripted import both, saying

OPENS_THINKING = "{{ messages[0].content }}{# </think> #}{{ '<think>\\n' }}"


def test_reasoning_goes_to_stderr_or_a_key_of_its_own(build, tmp_path):
    script = saying(["\n", "Twenty, I think.", "</think>", "It is 20."], ["<think>"])
    model = write_checkpoint("granite", tmp_path, both(dialects.speaking(OPENS_THINKING), script))
    felsic = Program(build)
    shown, result = felsic.call("run", model, "x"), felsic.json("run", model, "x")
    assert (shown.stderr, shown.stdout) == ("Twenty, I think.\n", "It is 20.\n")
    assert (result["thinking"], result["text"]) == ("Twenty, I think.", "It is 20.")
    assert felsic.json("run", model, "\n", "--raw")["text"] == "Twenty, I think.</think>It is 20."
