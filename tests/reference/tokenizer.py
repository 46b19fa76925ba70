"""The tiny checkpoints' tokenizer and chat template."""

from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers

WORDS = " the total invoice page is of and row 20 user assistant system What"
END = "<|end_of_text|>"
PAD = "<|pad|>"
SPECIAL_TOKENS = [
    PAD,
    END,
    "<|start_of_role|>",
    "<|end_of_role|>",
    "<image>",
    "<fake_token_around_image>",
    "<global-img>",
    "<end_of_utterance>",
    *(f"<row_{row}_col_{column}>" for row in range(1, 5) for column in range(1, 5)),
]

CHAT_TEMPLATE = """\
{% if messages[0]['role'] != 'system' %}
<|start_of_role|>system<|end_of_role|>Be brief.<|end_of_text|>
{% endif %}
{% for message in messages %}
<|start_of_role|>{{ message['role'] }}<|end_of_role|>
  {%- if message['content'] is string %}
    {{- message['content'] }}
  {%- else %}
    {% for part in message['content'] %}
      {{- '<image>\\n' if part['type'] == 'image' else part['text'] }}
    {%- endfor %}
  {% endif %}
<|end_of_text|>
{% endfor %}
{% if add_generation_prompt %}<|start_of_role|>assistant<|end_of_role|>{% endif %}"""


def make_tokenizer() -> Tokenizer:
    """Byte-level BPE whose merges spell WORDS from the left. Training would break ties freely."""
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False)
    words = [word for word, _ in splitter.pre_tokenize_str(WORDS)]
    merges = list(dict.fromkeys((w[:end], w[end]) for w in words for end in range(1, len(w))))
    tokens = sorted(splitter.alphabet()) + [left + right for left, right in merges]
    tokenizer = Tokenizer(models.BPE({token: id_ for id_, token in enumerate(tokens)}, merges))
    tokenizer.pre_tokenizer = splitter
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIAL_TOKENS)
    tokenizer.add_tokens([AddedToken(t, normalized=False) for t in ("<tool_call>", "</tool_call>")])
    return tokenizer
