"""OpenVINO GenAI with int8 or int4 weights. It needs an older transformers, and so its own venv."""

import subprocess
import sys
from pathlib import Path
from time import perf_counter

import numpy as np
import openvino
import openvino_genai
from PIL import Image

from peers import program

OPTIONS = {"INFERENCE_NUM_THREADS": program.THREADS}


def convert(folder: Path, format_: str, out: Path) -> None:
    has_tower = (folder / "preprocessor_config.json").exists()
    task = "image-text-to-text" if has_tower else "text-generation-with-past"
    command = [Path(sys.executable).with_name("optimum-cli"), "export", "openvino"]
    options = ["--model", folder, "--task", task, "--weight-format", format_, out]
    subprocess.run([str(word) for word in command + options], check=True)


def exactly(tokens: int) -> openvino_genai.GenerationConfig:
    return openvino_genai.GenerationConfig(max_new_tokens=tokens, ignore_eos=True)


def time_page(job: program.Job, image: Path) -> program.Timing:
    pipeline = openvino_genai.VLMPipeline(job.model, "CPU", **OPTIONS)
    pipeline.generate("Hello", generation_config=exactly(2))
    pixels = openvino.Tensor(np.array(Image.open(image).convert("RGB"))[None])
    start = perf_counter()
    result = pipeline.generate(
        program.QUESTION, image=pixels, generation_config=exactly(1 + job.decode_tokens)
    )
    seconds = perf_counter() - start
    rows = result.perf_metrics.get_num_input_tokens()
    if abs(rows - job.prompt_tokens) > 0.01 * rows:
        raise SystemExit(f"OpenVINO made {rows} rows of the page, not {job.prompt_tokens}")
    decode = result.perf_metrics.get_tpot().mean / 1000 * job.decode_tokens
    return program.Timing(seconds - decode, decode)


def time_tokens(job: program.Job) -> program.Timing:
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


def time(job: program.Job) -> program.Timing:
    return time_page(job, job.image) if job.image else time_tokens(job)


if __name__ == "__main__":
    program.main(time, convert)
