"""transformers, with SDPA attention, in bfloat16 or float32."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import torch
import transformers
from PIL import Image

from peers import program


def page_inputs(job: program.Job) -> dict[str, Any]:
    assert job.image
    processors: Any = transformers.AutoProcessor
    processor = processors.from_pretrained(job.model)
    content = [{"type": "image"}, {"type": "text", "text": program.QUESTION}]
    text = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    return dict(processor(images=[Image.open(job.image)], text=text, return_tensors="pt"))


def token_inputs(batch: int, count: int) -> dict[str, Any]:
    return {"input_ids": torch.from_numpy(program.random_tokens(batch, count))}


def time(job: program.Job) -> program.Timing:
    torch.set_num_threads(program.THREADS)
    torch.set_grad_enabled(False)
    kind: Any = (
        transformers.AutoModelForImageTextToText if job.image else transformers.AutoModelForCausalLM
    )
    model = kind.from_pretrained(job.model, dtype=job.format)
    model(**token_inputs(1, program.WARM_UP_TOKENS))
    inputs = page_inputs(job) if job.image else token_inputs(job.batch, job.prompt_tokens)
    tower_times: list[float] = []
    if job.image:
        tower = model.model.vision_tower
        for register in tower.register_forward_pre_hook, tower.register_forward_hook:
            register(lambda *_: tower_times.append(perf_counter()))

    start = perf_counter()
    output = model(**inputs, logits_to_keep=1)
    first_token = perf_counter()
    cache = output.past_key_values
    for _ in range(job.decode_tokens):
        output = model(input_ids=output.logits.argmax(-1), past_key_values=cache)
    end = perf_counter()

    def copy(count: int) -> Callable[[], object]:
        cache.batch_select_indices(torch.zeros(count, dtype=torch.long))
        return lambda: model(**token_inputs(count, 1), past_key_values=cache)

    vision_s = tower_times[-1] - tower_times[0] if tower_times else 0
    return program.Timing(first_token - start, end - first_token, copy, vision_s)


if __name__ == "__main__":
    program.main(time)
