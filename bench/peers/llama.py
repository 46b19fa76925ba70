"""llama.cpp, as llama-cpp-python builds it for this CPU.

Its Granite Vision tower computes other rows than the reference's, and more of them. So it is given
only the decoder's share of a page, as that many tokens: a lower bound on its time.
"""

import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from peers import gguf_file, program

# What the CPU has, and how llama.cpp says that it uses it.
FEATURES = {"avx2": "AVX2", "avx512f": "AVX512", "avx512_vnni": "AVX512_VNNI", "asimddp": "DOTPROD"}


def convert(folder: Path, format_: str, out: Path) -> None:
    """The smaller formats are made from Q8_0, which does not change their speed."""
    if format_ == "Q8_0":
        return gguf_file.write(folder, out, format_)
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        gguf_file.write(folder, source := Path(scratch, "Q8_0"), "Q8_0")
        gguf_file.quantise(source, out, format_)


def check_native() -> None:
    flags, used = Path("/proc/cpuinfo").read_text().split(), llama_cpp.llama_print_system_info()
    for flag, feature in FEATURES.items():
        if flag in flags and f" {feature} = 1".encode() not in used:
            raise SystemExit(f"this llama.cpp was built without {feature}: {used.decode()}")


def evaluate(context: Any, tokens: NDArray[np.int64], position: int) -> None:
    """Continues each sequence with its row of tokens, and asks for the last one's logits."""
    batch = llama_cpp.llama_batch_init(tokens.size, 0, 1)
    batch.n_tokens = tokens.size
    for at, (sequence, index) in enumerate(np.ndindex(tokens.shape)):
        batch.token[at] = tokens[sequence, index]
        batch.pos[at] = position + index
        batch.n_seq_id[at] = 1
        batch.seq_id[at][0] = sequence
        batch.logits[at] = index == tokens.shape[1] - 1
    if llama_cpp.llama_decode(context, batch) != 0:
        raise RuntimeError("llama_decode failed")
    llama_cpp.llama_synchronize(context)
    llama_cpp.llama_batch_free(batch)


def make_context(model: Any, sequences: int, length: int, batch: int) -> Any:
    options = llama_cpp.llama_context_default_params()
    options.n_ctx, options.n_batch = sequences * length, batch * length
    options.n_seq_max = sequences
    options.n_threads = options.n_threads_batch = program.THREADS
    return llama_cpp.llama_init_from_model(model, options)


def time(job: program.Job) -> program.Timing:
    llama_cpp.llama_backend_init()
    check_native()
    model = llama_cpp.llama_model_load_from_file(
        bytes(job.model), llama_cpp.llama_model_default_params()
    )
    length = job.prompt_tokens + job.decode_tokens + program.WARM_UP_TOKENS
    sequences = max([job.batch, *job.copies])
    context = make_context(model, sequences, length, job.batch)
    evaluate(context, program.random_tokens(1, program.WARM_UP_TOKENS), 0)
    memory: Any = llama_cpp.llama_get_memory(context)
    llama_cpp.llama_memory_clear(memory, False)

    start = perf_counter()
    evaluate(context, program.random_tokens(job.batch, job.prompt_tokens), 0)
    first_token = perf_counter()
    for step, tokens in enumerate(program.random_tokens(job.decode_tokens, job.batch)):
        evaluate(context, tokens[:, None], job.prompt_tokens + step)
    end = perf_counter()

    def copy(count: int) -> Callable[[], None]:
        for sequence in range(1, count):  # each has a cache of its own
            llama_cpp.llama_memory_seq_cp(memory, 0, sequence, -1, -1)
        positions = itertools.count(llama_cpp.llama_memory_seq_pos_max(memory, 0) + 1)
        return lambda: evaluate(context, program.random_tokens(count, 1), next(positions))

    spare = (sequences - job.batch) * llama_cpp.llama_state_seq_get_size(context, 0)
    return program.Timing(first_token - start, end - first_token, copy, spare_bytes=spare)


if __name__ == "__main__":
    program.main(time, convert)
