"""With `--format json`, standard output is one document of a known schema, whatever happens."""

import json
import os
import re
import resource
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from gate_test import result
from support.schemas import assert_described

ODD_NAME = os.fsdecode(b'\xff\xfe"\n.json')
SOURCES = {
    "good.c": '#include <stdio.h>\nint main(int count, char** w) { puts("{"); return count - 1; }',
    "bad.c": "int main(void) { return undeclared; }",
    "crash.c": "void crash(float* x) { __builtin_trap(); }",
}


def spec(source, arguments=({"name": "x", "type": "fp32", "shape": 4},)):
    return {"source": source, "kernel": "crash", "args": arguments}


@pytest.fixture(autouse=True)
def files(scratch, machine):
    machine(has_caches=True).rename("m.json")
    documents = {
        "old.json": result({"a": 1, "b": 2}),
        "near.json": result({"a": 1.15, "b": 2.3}),
        "slow.json": result({"a": 3, "b": 6}),
        "more.json": result({"a": 1, "b": 2, "c": 0.5}),
        "crash.yaml": spec("crash.c"),
        "bad.yaml": spec("bad.c"),
        "unfit.yaml": spec("crash.c", []),
    }
    texts = SOURCES | {name: json.dumps(own) for name, own in documents.items()}
    texts |= {"t.csv": "name,dtype,flops,bytes,seconds\nk,fp32,1e9,9e9,1\n", "cut.json": '{"a": x'}
    for name, text in texts.items():
        Path(name).write_text(text)
    Path("full.csv").symlink_to("/dev/full")


def document_of(output, status):
    """`json.loads` refuses a second document, and the decoder any byte that is not UTF-8."""
    document = json.loads(output.decode())
    assert_described(document)
    assert document.get("error", {"exit_status": 0})["exit_status"] == status
    return document


@pytest.fixture
def ask(build):
    """Returns the document and standard error. `--format json` is the last of roofline's words."""

    def run(line, status, **options):
        words = shlex.split(line)
        end = words.index("--") if "--" in words else len(words)
        words[end:end] = ["--format", "json"]
        done = subprocess.run([build / "bin/roofline", *words], capture_output=True, **options)
        assert done.returncode == status % 256 or done.returncode == 128 - status, done.stderr
        return document_of(done.stdout, status), done.stderr.decode(errors="replace")

    return run


RUN = "run --machine m.json --no-patch"
ANALYZE = "analyze --machine m.json --traffic off"


@pytest.mark.parametrize(
    ("line", "format"),
    [
        (f"{ANALYZE} good.c", "result"),
        (f"{RUN} -- echo {{", "result"),
        ("peaks --machine h100-sxm", "machine"),
        ("report old.json", "result"),
        ("diff old.json slow.json", "diff"),
        ("import t.csv --machine m.json", "result"),
        ("--version", "help"),
        ("--help", "help"),
        ("diff --help", "help"),
    ],
)
def test_success(ask, line, format):
    assert ask(line, 0)[0]["format"] == f"roofline-{format}"


# The command line, the exit status, the format, the kind of error, and the whole remedy.
FAILURES = [
    ("", 2, "error", "usage", "see --help"),
    ("peak", 2, "error", "usage", "choose from analyze, run, .*"),
    ("doctor --colour", 2, "error", "usage", "see --help"),
    ("run --threads all -- true", 2, "error", "usage", "see --help"),
    ("run", 2, "error", "usage", None),
    ("analyze good.c -O3", 2, "error", "usage", "compiler flags go after --"),
    ("report old.json --top", 2, "error", "usage", "see --help"),
    ("report old.json --by 'a; b'", 2, "error", "usage", "choose from loop, .*"),
    ("report old.json -o old.json", 2, "error", "usage", "name another file with -o"),
    ("diff old.json", 2, "error", "usage", "see --help"),
    ("import", 2, "error", "usage", "see --help"),
    ("peaks --arch sm_90 --emit ptx", 2, "error", "usage", None),
    ("peaks --machine m.json --dtype fp8", 2, "error", "unsupported", "choose from fp64, fp32"),
    ("peaks --device 0", 1, "error", "no_device", "(install the NVIDIA driver, .*)?"),
    ("peaks --machine cut.json", 1, "error", "input", None),
    ("peaks --preset cut.json", 1, "error", "input", None),
    ("report gone.json", 1, "error", "input", None),
    ("report 'gone; for good.json'", 1, "error", "input", None),
    (f"report {shlex.quote(ODD_NAME)}", 1, "error", "input", None),
    ("report cut.json", 1, "error", "input", None),
    ("diff old.json gone.json", 1, "error", "input", None),
    ("import gone.csv", 1, "error", "input", None),
    ("import good.c", 1, "error", "input", None),
    (f"{RUN} --operators gone.yaml -- true", 1, "error", "input", None),
    (f"{ANALYZE} gone.c", 1, "error", "input", None),
    (f"{ANALYZE} gone.yaml", 1, "error", "input", None),
    (f"{ANALYZE} unfit.yaml", 1, "error", "input", None),
    (f"{ANALYZE} bad.c", 1, "error", "compiler", None),
    (f"{ANALYZE} bad.yaml", 1, "error", "compiler", None),
    (f"{ANALYZE} crash.yaml", 1, "error", "program", None),
    (f"{RUN} -- no-such-program", 1, "error", "cannot_start", None),
    (f"{RUN} -- ./good.c", 1, "error", "cannot_start", None),
    (f"{ANALYZE} good.c --args '1 2 3 4 5'", 5, "result", "program", None),
    (f"{RUN} -- sh -c 'echo [; exit 2' {shlex.quote(ODD_NAME)}", 2, "result", "program", None),
    (f"{RUN} -- sh -c 'kill -KILL $$'", 137, "result", "program", None),
    (f"{RUN} -o gone/r.json -- true", 1, "error", "output", None),
    (f"{RUN} -o full.csv -- true", 1, "result", "output", None),
    ("peaks --machine m.json -o full.csv", 1, "machine", "output", None),
    ("report old.json -o full.csv", 1, "result", "output", None),
    ("diff old.json old.json -o full.csv", 1, "diff", "output", None),
    ("import t.csv --machine m.json -o full.csv", 1, "result", "output", None),
    ("diff old.json slow.json --fail-above 10%", 1, "diff", "gate_missed", None),
    ("diff old.json near.json --fail-above 10%", 3, "diff", "gate_inconclusive", "--allow-inc.*"),
]


@pytest.mark.parametrize(
    ("line", "status", "format", "kind", "remedy"), FAILURES, ids=[ascii(f[0]) for f in FAILURES]
)
def test_failure(ask, monkeypatch, line, status, format, kind, remedy):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    document, said = ask(line, status)
    error = document["error"]
    assert (document["format"], error["kind"]) == (f"roofline-{format}", kind), error
    assert re.fullmatch(remedy or "", error["remedy"] or ""), error
    # The result itself says that a program was killed. Standard error escapes an odd name.
    assert document.get("partial") or ODD_NAME in line or error["message"] in said


def test_a_name_that_is_not_utf8_gets_replacement_characters(ask):
    message = ask(f"report {shlex.quote(ODD_NAME)}", 1)[0]["error"]["message"]
    assert '\ufffd\ufffd"\n.json' in message


def test_a_compilers_diagnostics_are_in_the_document_and_on_standard_error(ask):
    document, said = ask(f"{ANALYZE} bad.c", 1)
    assert "bad.c:1:25: error" in document["error"]["compiler_output"]
    assert said.startswith(document["error"]["compiler_output"])


@pytest.mark.parametrize(
    "line",
    [
        "run --colour -- app --format json",
        "run --colour -- app --format=json",
        "analyze good.c --colour --args --format=json",
        "report old.json --colour --format csv json",
    ],
)
def test_the_programs_own_option_asks_for_nothing(command, line):
    assert command(*line.split(), status=2).stdout == ""


def test_the_option_with_an_equals_sign(command):
    done = command("report", "--colour", "--format=json", status=2)
    assert json.loads(done.stdout)["error"]["kind"] == "usage"


def test_a_saved_file_has_no_error_and_may_replace_an_error_document(ask):
    Path("r.json").write_text(json.dumps(ask("report gone.json", 1)[0], indent=2))
    document, _ = ask(f"{RUN} -o r.json -- false", 1)
    del document["error"]
    assert json.loads(Path("r.json").read_text()) == document


def test_a_limit_on_the_size_of_files(ask):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    document, _ = ask("report old.json -o page.html", 128 + signal.SIGXFSZ, preexec_fn=limit)
    assert document["error"]["kind"] == "output"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    ("line", "format"),
    [
        ("report pipe", "error"),
        ("diff old.json pipe", "error"),
        ("import pipe", "error"),
        (f"{ANALYZE} good.c -- -include pipe", "error"),
        (f"{RUN} -- cat pipe", "result"),
    ],
)
def test_an_interrupt(build, line, format, number):
    os.mkfifo("pipe")
    name, *words = line.split()
    process = subprocess.Popen(
        [build / "bin/roofline", name, "--format=json", *words],
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    # This opens once the command has come as far as reading.
    with Path("pipe").open("w"):
        os.killpg(process.pid, number)
        output = process.communicate(timeout=60)[0]
    assert process.returncode in (-number, 128 + number)
    document = document_of(output, 128 + number)
    assert (document["format"], document["error"]["kind"]) == (f"roofline-{format}", "interrupted")


def test_the_doctor_gives_what_its_lines_say(ask, command, monkeypatch):
    monkeypatch.setenv("TMPDIR", "gone")
    document, _ = ask("doctor", 1)
    assert document["error"]["kind"] == "broken"
    whole, folder = document["checks"]
    assert (whole["name"], whole["state"], whole["cause"]) == ("installation", "ok", None)
    assert (folder["state"], folder["remedy"]) == ("broken", "set TMPDIR to another")
    first, second = command("doctor", status=1).stdout.splitlines()
    assert first.endswith(f" {whole['found']}")
    assert second.endswith(f" {folder['cause']}; {folder['remedy']}")


def test_the_help_has_the_release_and_the_options(ask, command):
    assert command("--version").stdout.split() == ["roofline", ask("--version", 0)[0]["release"]]
    (diff,) = ask("diff --help", 0)[0]["commands"]
    assert diff["text"] == command("diff", "--help").stdout
    values = {own["names"][-1]: own["value"] for own in diff["options"]}
    assert (values["--fail-above"], values["--save-text"]) == ("PERCENT", None)


def test_a_warning_that_the_document_has_no_key_for(ask):
    document, said = ask("diff more.json old.json --fail-above 50%", 0)
    text = "the gate passes, with 1 row missing"
    assert document["messages"] == [{"level": "warning", "text": text}]
    assert said == f"roofline: warning: {text}\n"


def test_each_sentence_of_a_comparison_is_in_its_document(ask, command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")
    sentences = command("diff", "old.json", "near.json").stdout.split("\n\n")[1].splitlines()
    assert ask("diff old.json near.json", 0)[0]["summary"] == sentences


@pytest.mark.parametrize("source", ["table", "stored"])
def test_each_sentence_of_a_result_is_in_its_document(
    ask, command, imported, root, monkeypatch, source
):
    monkeypatch.setenv("COLUMNS", "1000")
    rows = [{"name": "above", "seconds": 0.5}, {"name": "far", "seconds": 9}, {"dtype": "int8"}]
    path = imported(rows) if source == "table" else root / "tests/roofline/version1/result.json"
    document, _ = ask(f"report {path}", 0)
    heading, _, rest = command("report", path, "--verbose").stdout.strip().partition("\n\n")
    assert document["summary"]["lines"] == heading.splitlines()

    rows = document["kernels"] + document["regions"]
    known = {f"{note['text']}." for row in rows for note in row["notes"]}
    for step in document["summary"]["advice"]:
        known.add(f"{step['text']}." + (f" Saves {step['saving']}." if step["saving"] else ""))
        for kernel in step["kernels"]:
            assert document["kernels"][kernel["index"]]["name"] == kernel["name"]
    sentences = re.findall(r"^\w(?:, \w)*: (.*)", rest, re.MULTILINE)
    assert 2 < len(sentences) < 100
    assert set(sentences) - known == set()
