"""Tiny checkpoints that say what a test needs, where random weights never would."""

import json

import numpy as np
from reference.tokenizer import END
from tokenizers import AddedToken, Tokenizer


def saying(*scripts):
    """An edit after which the next token depends on the last alone. A script is a list of texts,
    each of which becomes one token and leads to the next; the last leads to the end token."""

    def edit(checkpoint):
        tokenizer = Tokenizer.from_str(json.dumps(checkpoint.files["tokenizer.json"]))
        texts = [text for script in scripts for text in script]
        fresh = [text for text in texts if len(tokenizer.encode(text).ids) > 1]
        tokenizer.add_tokens([AddedToken(text, normalized=False) for text in fresh])
        checkpoint.files["tokenizer.json"] = json.loads(tokenizer.to_str())
        decoder = checkpoint.config.get("text_config", checkpoint.config)
        decoder["vocab_size"] = tokenizer.get_vocab_size()
        decoder["tie_word_embeddings"] = checkpoint.config["tie_word_embeddings"] = False

        shape = decoder["vocab_size"], decoder["hidden_size"]
        embeddings = np.random.default_rng(0).choice(np.float32([-1, 1]), shape)
        head = np.zeros_like(embeddings)
        for script in scripts:
            ids = [tokenizer.encode(text).ids[0] for text in [*script, END]]
            np.add.at(head, ids[1:], embeddings[ids[:-1]])
        prefix = "language_model." if "text_config" in checkpoint.config else ""
        for name, values in checkpoint.tensors.items():
            if name.startswith(prefix) and (".o_proj." in name or ".down_proj." in name):
                checkpoint.tensors[name] = np.zeros_like(values)
        checkpoint.tensors[f"{prefix}model.embed_tokens.weight"] = embeddings
        checkpoint.tensors[f"{prefix}model.norm.weight"] = np.ones_like(embeddings[0])
        checkpoint.tensors[f"{prefix}lm_head.weight"] = head

    return edit


def both(*edits):
    return lambda checkpoint: [edit(checkpoint) for edit in edits]
