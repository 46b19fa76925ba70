"""transformers, with SDPA attention, in bfloat16 or float32."""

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

    start = perf_counter()
    output = model(**inputs, logits_to_keep=1)
    first_token = perf_counter()
    for _ in range(job.decode_tokens):
        output = model(input_ids=output.logits.argmax(-1), past_key_values=output.past_key_values)
    return program.Timing(first_token - start, perf_counter() - first_token)


if __name__ == "__main__":
    program.main(time)
