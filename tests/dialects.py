"""Small chat templates that read and write tool calls as each Granite generation's does."""

_TURN = "<|start_of_role|>{{ m.role }}<|end_of_role|>{{ m.content }}"
_END = "<|end_of_text|>{% endfor %}<|start_of_role|>assistant<|end_of_role|>"
_LISTS = """{% if tools %}{{ tools | tojson }}{% endif %}\
{% if documents %}{{ documents | tojson }}{% endif %}{% for m in messages %}"""

ROLES = f"""{{# <|tool_call|> follows assistant_tool_call #}}{_LISTS}{_TURN}{_END}"""

LISTED = f"""{{# <|tool_call|> #}}\
{{% if thinking %}}Use <think></think> and <response></response>.{{% endif %}}\
{_LISTS}{_TURN}{_END}"""

TAGGED = f"""{_LISTS}{_TURN}{{% for call in m.tool_calls %}}<tool_call>\
{{{{ call.function.name }}}} {{{{ call.function.arguments if call.function.arguments is string \
else call.function.arguments | tojson }}}}</tool_call>{{% endfor %}}{_END}"""

ELEMENTS = f"""{_LISTS}{_TURN}{{% for call in m.tool_calls %}}<tool_call>\
{{% for key, value in call.function.arguments | items %}}<parameter={{{{ key }}}}>{{{{ value }}}}\
{{% endfor %}}</tool_call>{{% endfor %}}{_END}\
{{{{ '<think>\\n' if enable_thinking else '<think></think>' }}}}"""

PROSE = f"""{{# Here is my thought process: #}}{_LISTS}{_TURN}{_END}"""


def speaking(template):
    """An edit that gives a tiny checkpoint this template, and room for long prompts."""

    def edit(checkpoint):
        checkpoint.files.pop("chat_template.json", None)
        checkpoint.files["chat_template.jinja"] = template
        checkpoint.config.get("text_config", checkpoint.config)["max_position_embeddings"] = 8192

    return edit
