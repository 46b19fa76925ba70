"""Runs texts and random walks through a grammar, with no model."""

import json
import subprocess

import pytest

AUTO, NONE, REQUIRED = range(3)
UNASKED, ASKED, BEGUN = range(3)


class Refused(Exception):
    pass


def rules(schema=None, tools=None, **others):
    given = {"schema": schema, "tools": tools}
    texts = {
        k: v if isinstance(v, str) else json.dumps(v) for k, v in given.items() if v is not None
    }
    return texts | others


def tool(name, parameters):
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


@pytest.fixture(scope="session")
def follow(build):
    def run(*texts, template="", **given):
        request = rules(**given) | {"template": template, "texts": texts}
        line = json.dumps(request, ensure_ascii=False).encode(errors="surrogateescape")
        probe.stdin.write(line + b"\n")
        probe.stdin.flush()
        results = json.loads(probe.stdout.readline().decode())
        if "error" in results:
            raise Refused(results["error"])
        return results

    command = [build / "probe_grammar_answer"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as probe:
        yield run
    assert probe.returncode == 0
