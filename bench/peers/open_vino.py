"""OpenVINO GenAI with int8 or int4 weights. It needs an older transformers, and so its own venv.

It is not given the page: its exporter fails on a tower with several feature layers.
"""

import subprocess
import sys
from pathlib import Path
from time import perf_counter

import openvino
import openvino_genai

from peers import program

OPTIONS = {"INFERENCE_NUM_THREADS": program.THREADS}


def convert(folder: Path, format_: str, out: Path) -> None:
    task = "text-generation-with-past"
    command = [Path(sys.executable).with_name("optimum-cli"), "export", "openvino"]
    options = ["--model", folder, "--task", task, "--weight-format", format_, out]
    subprocess.run([str(word) for word in command + options], check=True)


def exactly(tokens: int) -> openvino_genai.GenerationConfig:
    return openvino_genai.GenerationConfig(max_new_tokens=tokens, ignore_eos=True)


def time(job: program.Job) -> program.Timing:
    scheduler = openvino_genai.SchedulerConfig()
    scheduler.max_num_batched_tokens = max(job.batch * job.prompt_tokens, program.WARM_UP_TOKENS)
    pipeline = openvino_genai.ContinuousBatchingPipeline(job.model, scheduler, "CPU", OPTIONS)
    warm_up = openvino.Tensor(program.random_tokens(1, program.WARM_UP_TOKENS))
    pipeline.generate([warm_up], [exactly(2)])
    handles = [
        pipeline.add_request(index, openvino.Tensor(tokens[None]), exactly(1 + job.decode_tokens))
        for index, tokens in enumerate(program.random_tokens(job.batch, job.prompt_tokens))
    ]
    start = perf_counter()
    while not all(handle.can_read() for handle in handles):
        pipeline.step()
    first_token = perf_counter()
    while pipeline.has_non_finished_requests():
        pipeline.step()
    return program.Timing(first_token - start, perf_counter() - first_token)


if __name__ == "__main__":
    program.main(time, convert)
