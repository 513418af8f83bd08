"""What outputs may replace, what they hold of the user's text, and how they say it is partial."""

import csv
import json
import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

FORMATS = ["json", "csv", "md", "svg", "html"]
MARK = ["--", "touch", "ran"]


def outputs(stem, formats=FORMATS):
    return [f"--output={stem}.{own}" for own in formats]


def files_here():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def run(command, machine):
    paper = machine()
    return lambda *words, status=0: command("run", "--machine", paper, *words, status=status)


@pytest.fixture
def refused(command):
    """The command leaves every file as it was. Returns its message."""

    def attempt(*words):
        before = files_here()
        message = command(*words, status=2).stderr
        assert files_here() == before
        return message

    return attempt


def test_no_command_overwrites_an_input(command, refused, imported):
    result = imported([{}])
    command("peaks", "--machine", "h100-sxm", "-o", "m.yaml", "-o", "m.json")
    Path("link.json").symlink_to("m.json")
    os.link("m.json", "hard.json")
    Path("sub").mkdir()
    Path("preset.json").write_text('{"least_rounds": 2}')
    Path("empty.json").touch()
    for words in [
        "peaks --machine m.yaml --dtype fp64 -o m.yaml",
        "peaks --preset preset.json -o preset.json",
        f"report {result} --machine m.json -o link.json",
        f"report {result} --machine link.json -o hard.json",
        "import table.yaml --machine m.json -o sub/../m.json",
        f"diff {result} {result} -o ./{result}",
        f"run -o {result} -- cat {result}",
        "run -o empty.json -- cat --file=empty.json",
        "run -o empty.json -- cat -iempty.json",
        "run -o new.json -- touch ./new.json",
        "analyze a.c -o empty.json --args empty.json",
        "run --load-buffers sub --save-buffers ./sub/ -- true",
    ]:
        assert "is an input" in refused(*words.split()), words


def test_nor_its_standard_input(build, imported):
    result = imported([{}])
    with Path(result).open() as source:
        words = [build / "bin/roofline", "run", "-o", result, "--", "cat"]
        assert subprocess.run(words, stdin=source, capture_output=True).returncode == 2


@pytest.mark.parametrize("other", ["a.json", "./a.json", "link.html"])
def test_two_outputs_are_not_one_file(refused, other):
    Path("link.html").symlink_to("a.json")
    assert "are one file" in refused("run", "-o", "a.json", "-o", other, *MARK)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("README.md", "### Roofline\n\nMy notes.\n"),
        ("data.csv", "name,file,line,kind,sizes,threads,seconds,dtype,ops,my notes\r\n"),
        ("package.json", '{"format": 1}'),
        ("broken.json", "{"),
        ("spec.json", '{"format": "roofline-kernel"}'),
        ("mine.json", '{"format": "roofline-machine", "version": 1}'),
        ("mine.yaml", "format: roofline-machine\nversion: 1\n"),
        ("logo.svg", '<svg xmlns="http://www.w3.org/2000/svg"/>'),
        ("index.html", "<!doctype html>\n<title>Roofline of mine</title>"),
    ],
)
def test_a_file_of_another_is_not_overwritten(refused, name, text):
    Path(name).write_text(text)
    assert "did not write it" in refused("peaks", "--machine", "h100-sxm", "-o", name)
    if not name.endswith(".yaml"):
        assert "did not write it" in refused("run", "-o", name, *MARK)


def test_our_own_outputs_and_empty_files_are_replaced(command, run, imported, root):
    result = imported([{}])
    for own in FORMATS:
        Path(f"out.{own}").touch()
    shutil.copy(root / "tests/roofline/version1/comparison.json", "out.json")
    writers = [["report", result], ["diff", result, result], ["peaks", "--machine=h100-sxm"]]
    for words in [*writers, ["report", root / "tests/roofline/version1/result.json"]]:
        command(*words, *outputs("out"))
    run(*outputs("out"), "--", "true")
    command("report", result, *outputs("out"))
    Path("out.json").write_text(json.dumps(json.loads(Path(result).read_text()), sort_keys=True))
    header = Path("out.csv").read_text().partition(",seconds_origin")[0]
    Path("out.csv").write_text(header + "\r\n")
    command("report", result, *outputs("out"))
    assert Path("out.json").read_text() == Path(result).read_text()
    for name in ("h100-sxm", "a100"):
        command("peaks", "--machine", name, "-o", "m.yaml")
    assert "A100" in Path("m.yaml").read_text()


def test_probes_and_buffers_replace_only_their_like(command, run, refused):
    emit = ["peaks", "--arch=sm_80", "--dtype=fp64", "--emit=probes"]
    command(*emit)
    command(*emit)
    max(Path("probes").iterdir()).write_text(".version 8.0")
    assert "did not write it" in refused(*emit)
    for _ in range(2):
        run("--save-buffers=ours", "--", "touch", "ours/x.npy")
    Path("theirs").mkdir()
    Path("theirs/x.npy").write_text("mine")
    assert "has .npy files" in refused("run", "--save-buffers=theirs", *MARK)


def test_a_file_that_the_program_makes_meanwhile_costs_neither(run):
    done = run("-o", "r.json", "--", "sh", "-c", "echo mine > r.json", status=1)
    assert "r.1.json was saved instead" in done.stderr
    assert Path("r.json").read_text() == "mine\n"
    assert json.loads(Path("r.1.json").read_text())["format"] == "roofline-result"


def arguments_in(name):
    return json.loads(Path(name).read_text())["program"]["arguments"]


@pytest.mark.parametrize(
    ("foreign", "newest", "backup"),
    [
        ("other.json", "roofline.json", "roofline.json.old"),
        ("roofline.json", "roofline.1.json", "roofline.1.json.old"),
        ("roofline.json.old", "roofline.json", "roofline.json.1.old"),
    ],
)
def test_only_our_own_results_are_rotated(run, foreign, newest, backup):
    Path(foreign).write_text('{"empirical": {}}')
    for number in "123":
        run("--", "true", number)
    assert Path(foreign).read_text() == '{"empirical": {}}'
    assert (arguments_in(newest), arguments_in(backup)) == (["3"], ["2"])


def test_a_result_that_is_not_saved_is_a_failure_and_leaves_no_stale_one(run):
    run("--", "true", "1")
    # From then on, roofline's writes fail as on a full disk.
    done = run("--", "sh", "-c", "prlimit --fsize=100 --pid $PPID", status=1)
    assert "cannot write roofline.json" in done.stderr
    assert "ran for" in done.stdout
    assert not Path("roofline.json").exists()
    assert arguments_in("roofline.json.old") == ["1"]


def test_a_folder_that_takes_no_result_is_named_before_the_program_runs(run):
    Path("roofline.json").symlink_to("gone/roofline.json")
    assert "-o /dev/null" in run(*MARK, status=1).stderr
    assert not Path("ran").exists()
    run("-o", "/dev/null", *MARK)
    assert Path("ran").exists()


def test_a_full_standard_output_is_a_failure_that_costs_no_file(build, machine):
    words = [build / "bin/roofline", "run", "--machine", machine(), "--", "true", "1"]
    with Path("/dev/full").open("w") as full:
        assert subprocess.run(words, stdout=full, stderr=subprocess.DEVNULL).returncode == 1
    assert arguments_in("roofline.json") == ["1"]


CONFIDENTIAL = """double a[999];
int main(int n, char** w) { const char* db = "SECRET_BEFORE"; for (int r = 0; r < 999; ++r) {
    for (int i = 0; i < 999; ++i) a[i] = a[i] * n + w[0]["SECRET_STRING"[i % 9] % 2]; // SECRET_NOTE
  } int SECRET_AFTER = 0;
}"""
SECRETS = {"BEFORE", "STRING", "NOTE", "AFTER", "ARGUMENT", "DEFINED"}


def secrets_in(*texts):
    return {own for own in SECRETS for text in texts if f"SECRET_{own}" in text}


def saved_as(stem):
    return [path.read_text() for path in Path().glob(f"{stem}.*")]


def test_secrets_are_saved_only_on_request(command, machine):
    Path("a.c").write_text(CONFIDENTIAL)
    words = ["analyze", "a.c", "--machine", machine(), "--traffic=off", "--format=json"]
    words += ["--args", "-n 7 --password SECRET_ARGUMENT a.c"]
    flags = ["--", "-DKEY=SECRET_DEFINED", "-DN=5"]
    shown = command(*words, *outputs("safe"), *flags).stdout
    assert secrets_in(shown, *saved_as("safe")) == set()
    result = json.loads(shown)
    assert result["program"]["arguments"] == ["-n", "7", "--password", "<hidden>", "a.c"]
    assert result["program"]["flags"][2:] == ["-DKEY=<hidden>", "-DN=5"]
    [loop] = [own for own in result["kernels"] if own["kind"] == "loop"]
    assert loop["source"][::2] == ["for (int r = 0; r < 999; ++r) {", "  }"]

    command(*words, "--save-text", "-o", "whole.json", *flags)
    assert secrets_in(*saved_as("whole")) == SECRETS
    assert secrets_in(command("report", "whole.json", "--format=json").stdout) == SECRETS
    for words in (["report", "whole.json"], ["diff", "whole.json", "whole.json"]):
        shown = command(*words, *outputs("again"), "--format=html").stdout
        assert secrets_in(shown, *saved_as("again")) == set()
        assert "NOTE" in secrets_in(command(*words, "--save-text", "--format=html").stdout)


def test_nor_do_the_messages_of_a_json_document_hold_them(command, machine):
    # The warning about calls that were left out as warm-up names this function.
    Path("a.c").write_text("""double a[999];
__attribute__((noinline)) void SECRET_ARGUMENT(int n) { for (int i = 0; i < 999; ++i) a[i] *= n; }
int main(int n, char** w) { SECRET_ARGUMENT(n); }""")
    words = ["analyze", "a.c", "--machine", machine(), "--traffic=off", "--warmup=1"]
    words += ["--format=json", "--args", "--password SECRET_ARGUMENT"]
    done = command(*words)
    assert secrets_in(done.stderr) == {"ARGUMENT"}
    document = json.loads(done.stdout)
    assert sum("warm-up: <hidden>" in own for own in document["warnings"]) == 1
    assert secrets_in(json.dumps(document.get("messages"))) == set()

    Path("b.c").write_text("int x = KEY;")
    words = ["analyze", "b.c", "--format=json"]
    failed = command(*words, "--", "-DKEY=SECRET_DEFINED", status=1).stdout
    assert "identifier '<hidden>'" in json.loads(failed)["error"]["compiler_output"]
    assert secrets_in(failed) == set()
    whole = command(*words, "--save-text", "--", "-DKEY=SECRET_DEFINED", status=1).stdout
    assert secrets_in(whole) == {"DEFINED"}


def test_nor_are_those_of_a_spec(command, machine):
    Path("k.c").write_text("void k(float* x) { *x += 1; /* SECRET_NOTE */ }")
    spec = {"source": "k.c", "kernel": "k", "flags": ["-DA=SECRET_DEFINED"]}
    spec["args"] = [{"name": "x", "type": "fp32", "shape": [1]}]
    Path("k.json").write_text(json.dumps(spec))
    shown = command("analyze", "k.json", "--static", "--machine", machine(), "--format=json").stdout
    assert secrets_in(shown) == set()
    assert json.loads(shown)["kernels"][0]["source"] == ["void k(float* x) { *x += 1;  }"]


def rows_in(name):
    with Path(name).open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("has_kernels", [True, False])
@pytest.mark.parametrize("words", [["report", "r.json"], ["diff", "r.json", "r.json"]])
def test_every_format_carries_partial_origins_and_warnings(command, root, words, has_kernels):
    result = json.loads((root / "tests/roofline/version1/result.json").read_text())
    result |= {"partial": True, "partial_reason": "it crashed", "warnings": ["too hot", "too cold"]}
    if not has_kernels:
        result |= {"kernels": [], "regions": [], "program": {}}
    Path("r.json").write_text(json.dumps(result))
    command(*words, *outputs("out"))
    origins = ["counted", "simulated", "measured"] if has_kernels else []
    for text in saved_as("out"):
        assert "partial" in text.lower()
        wanted = ["it crashed", "too hot", "too cold", *origins]
        if words[0] == "diff" and text.startswith("label"):
            wanted = [own for own in wanted if own != "simulated"]
        assert [own for own in wanted if own not in text] == []
    drawn = " ".join(own.text for own in ElementTree.parse("out.svg").findall(".//{*}text"))
    assert "Partial result" in drawn and "too cold" in drawn
    rows = rows_in("out.csv")
    assert has_kernels or len(rows) == 1
    for row in rows:
        assert "it crashed" in row["partial"] and "too cold" in row["warnings"]
    if words[0] == "report" and has_kernels:
        columns = {
            key: value for key, value in rows[0].items() if key.endswith("_origin") and value
        }
        assert columns == {
            f"{key}_origin": own for key, own in result["kernels"][0]["origins"].items()
        }
