"""What `cmake --install` leaves, as a C programmer and a shell find it."""

import re
import shlex
import subprocess
from types import SimpleNamespace

import pytest
from command_line import Program, Terminal
from packages import EXAMPLE, QUESTION, write_job

OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]+")


def output(*words, **options):
    return subprocess.check_output(words, text=True, **options)


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    """Moved after installing, so that nothing can rely on where it was put."""
    folder = tmp_path_factory.mktemp("prefix")
    output("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def felsic(prefix):
    return Program(prefix / "bin")


@pytest.fixture(scope="module")
def options(felsic):
    """Of each command, by its --help."""
    commands = re.findall(r"^  (\w+)  ", felsic.output("--help"), re.MULTILINE)
    listed = re.compile(r"^  (?:-\w,|   ) (--[a-z-]+)", re.MULTILINE)
    return {name: set(listed.findall(felsic.output(name, "--help"))) for name in commands}


def with_pkg_config(prefix, folder, flags):
    (description,) = prefix.rglob("felsic.pc")
    found = output("pkg-config", "--cflags", "--libs", description)
    rpath = f"-Wl,-rpath,{description.parent.parent}"
    output("cc", EXAMPLE, *shlex.split(found), *flags, rpath, "-o", folder / "answer")


def with_cmake(prefix, folder, flags):
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(answer C)\n"
        f'find_package(felsic 0.1 REQUIRED)\nadd_executable(answer "{EXAMPLE}")\n'
        "target_link_libraries(answer felsic::felsic)\n"
    )
    settings = f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_FLAGS={' '.join(flags)}"
    output("cmake", "-G", "Ninja", "-S", folder, "-B", folder, *settings)
    output("cmake", "--build", folder)


@pytest.mark.parametrize("compile_example", [with_pkg_config, with_cmake])
def test_the_example_builds_against_it(compile_example, prefix, felsic, sanitized, tmp_path):
    compile_example(prefix, tmp_path, ["-fsanitize=address,undefined"] if sanitized else [])
    model, page = write_job(tmp_path)
    printed = subprocess.check_output([tmp_path / "answer", model, page]).decode()
    assert printed.strip() and printed == felsic.output("run", model, "-i", page, QUESTION)
    major_and_minor = felsic.output("--version").split()[1].rpartition(".")[0]
    assert f"[libfelsic.so.{major_and_minor}]" in output("readelf", "-d", tmp_path / "answer")


def test_the_example_is_short():
    assert len(EXAMPLE.read_text().splitlines()) < 40


def test_the_man_page_has_each_commands_options(prefix, options):
    words = "groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n"
    page = subprocess.run([*words, prefix / "share/man/man1/felsic.1"], capture_output=True)
    assert (page.returncode, page.stderr) == (0, b"")
    sections = re.split(r"^   felsic (\w+) MODEL.*$", page.stdout.decode(), flags=re.MULTILINE)
    listed = re.compile(r"^ {7}(?:-\w, )?(--[a-z-]+)", re.MULTILINE)
    shown = {sections[i]: set(listed.findall(sections[i + 1])) for i in range(1, len(sections), 2)}
    assert shown == options and "--top-p" in shown["run"]


def by_bash(prefix, line):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _felsic felsic "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
    file = prefix / "share/bash-completion/completions/felsic"
    return output("bash", "-c", script, file, *line.split(" ")).split()


def by_fish(prefix, line):
    file = prefix / "share/fish/vendor_completions.d/felsic.fish"
    script = "source $argv[1]; complete -C $argv[2]"
    offered = output("fish", "--no-config", "-c", script, file, line)
    return [row.split("\t")[0] for row in offered.splitlines()]


def by_zsh(prefix, line):
    """zsh completes only on a terminal, where Ctrl-D lists what it would offer."""
    with Terminal(SimpleNamespace(path="zsh"), "-f") as zsh:
        zsh.type(
            f"fpath+=({prefix}/share/zsh/site-functions); autoload compinit; compinit -uD; "
            "zstyle '*' verbose no; bindkey -e; PS1=ready$((1+1))\n"
        )
        zsh.expect("ready2")
        zsh.type(line + "\x04\x15echo done$((1+1))\n")
        screen = zsh.expect("done2").partition("\n")[2].partition("ready2")[0]
    return re.sub(r"\x1b\[[\d?;]*\w", " ", screen).split()


@pytest.mark.parametrize("complete", [by_bash, by_fish, by_zsh])
def test_completions(complete, prefix, options, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert set(options) <= set(complete(prefix, "felsic "))
    for command, expected in options.items():
        offered = " ".join(complete(prefix, f"felsic {command} model --"))
        assert set(OPTION.findall(offered)) == expected, command
    offered = set(complete(prefix, "felsic run model --precision q"))
    assert offered & {"q4", "q8", "f32"} == {"q4", "q8"}


def test_an_unknown_shell_is_refused(felsic):
    assert "bash, zsh or fish" in felsic.error("--completions", "csh", status=2)
