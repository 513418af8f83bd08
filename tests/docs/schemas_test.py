"""The JSON Schemas accept what roofline reads and writes, know each key, and refuse wrong files."""

import copy
import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator
from markdown_it import MarkdownIt
from support.schemas import SCHEMAS, assert_described, closed, faults, objects_in

ROOT = Path(__file__).resolve().parents[2]
VERSION_1 = ROOT / "tests/roofline/version1"
GONE = object()


class Yaml12(yaml.SafeLoader):
    """PyYAML follows YAML 1.1, in which 2e9 is text."""


Yaml12.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[\d.]+e[-+]?\d+$"), None)


def load(path):
    text = Path(path).read_text()
    return json.loads(text) if Path(path).suffix == ".json" else yaml.load(text, Yaml12)


def keys_of(*kinds):
    schemas = [SCHEMAS[f"{kind}.schema.json"] for kind in kinds]
    return {key for own in objects_in(schemas) for key in own.get("properties", [])}


def changed(document, path, value):
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("/"))
    holder = document = copy.deepcopy(document)
    for key in parents:
        holder = holder[key]
    if value is GONE:
        del holder[last]
    else:
        holder[last] = value
    return document


@pytest.fixture
def written(build):
    """Returns what a command writes as JSON, once it has been held to its schema."""

    def run(*words):
        command = [build / "bin/roofline", words[0], "--format", "json", *words[1:]]
        document = json.loads(subprocess.check_output(command))
        assert_described(document)
        return document

    return run


def test_each_format_has_a_valid_schema():
    formats = {"machine", "result", "diff", "kernel", "error", "doctor", "help"}
    assert {name.partition(".")[0] for name in SCHEMAS} == formats
    for schema in SCHEMAS.values():
        Draft202012Validator.check_schema(schema)


STORED = ["tests/roofline/version1/*.json", "tests/roofline/version1/[km]*.yaml"]
STORED += ["configs/machines/*", "configs/gpu-check/*.yaml"]
STORED += ["examples/**/*.yaml", "benchmarks/*.yaml", "tests/targets/cuda/h100/*.json"]


@pytest.mark.parametrize("pattern", STORED)
def test_stored_files(pattern):
    paths = list(ROOT.glob(pattern))
    assert paths
    for path in paths:
        assert_described(load(path))


@pytest.mark.parametrize("page", ["formats.md", "specs.md"])
def test_the_examples_in_the_manual(page):
    tokens = MarkdownIt().parse((ROOT / "docs" / page).read_text())
    examples = [token.content for token in tokens if token.info == "yaml"]
    assert examples
    for example in examples:
        assert_described(yaml.load(example, Yaml12))


def test_peaks_and_their_cache(written):
    machine = written("peaks", "--dtype=fp32", "--level=l1", "--threads=1", "--preset=quick")
    assert machine["compute"] and machine["memory"]
    assert_described(load(next(Path("cache").glob("*.json"))))
    assert written("peaks", "--machine", "h100-sxm")["target"] == "cuda"


def test_analyze_report_and_diff(written):
    source = ROOT / "examples/regions.c"
    result = written("analyze", source, "--repeat=2", "--preset=quick", "-o", "new.json")
    assert any("declared" in region for region in result["regions"])
    assert written("report", "new.json", "--by=file")["kernels"][0]["kind"] == "file"
    assert written("diff", "new.json", "new.json")["rows"][0]["ratio"] == 1
    assert written("diff", VERSION_1 / "result.json", "new.json")["rows"]


def test_a_model(written, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests/cli")
    from invented_traces import model

    trace = model(steps=2).op("aten::neg", [[2**26]], 90).op("aten::neg", [[2**26]], 90)
    trace.add("cuda_runtime", "cudaDeviceSynchronize", trace.host, 1)
    trace.launch(5, "ncclKernel").launch(5, "Memcpy HtoD", category="gpu_memcpy", bytes=8)
    Path("t.json").write_text(trace.text())
    result = written("import", "t.json", "-o", "r.json")
    assert all(
        [
            result["collectives"],
            result["transfers"],
            result["steps"]["host_waits"],
            result["step"]["advice"],
        ]
    )
    assert written("report", "r.json", "--by=module")["kernels"][0]["operator"]["group"]
    assert written("report", "r.json", "--machine=b200")["step"]["projected_seconds"]
    assert "step" in [own["quantity"] for own in written("diff", "r.json", "r.json")["rows"]]


def test_run(written):
    # Long enough to get its counted copy on a busy machine.
    source = (ROOT / "examples/sparse_product.c").read_text()
    Path("a.c").write_text(source.replace("kPasses = 30", "kPasses = 200"))
    subprocess.check_call(["cc", "-O2", "a.c"])
    result = written("run", "--machine", VERSION_1 / "machine.yaml", "--", "./a.out")
    assert any("counted_share" in kernel for kernel in result["kernels"])


@pytest.mark.parametrize(
    ("spec", "sizes", "options", "key"),
    [
        ("saxpy.yaml", [16, 32, 64], ["--machine", VERSION_1 / "machine.yaml"], "sizes"),
        ("product.yaml", 32, ["--machine", "h100-sxm", "--static"], "interpreted"),
    ],
)
def test_specs(written, spec, sizes, options, key):
    small = load(ROOT / "examples" / spec) | {"sizes": {"n": sizes}}
    small["source"] = str(ROOT / "examples" / small["source"])
    Path("small.json").write_text(json.dumps(small))
    assert key in written("analyze", "small.json", *options)["kernels"][0]


def test_import(written):
    profile = ROOT / "tests/targets/cuda/h100/ncu-roofline.csv"
    assert written("import", profile)["kernels"][0]["seconds"] == pytest.approx(258_784e-9)
    totals = r'(\.sum|gpu__time_duration\.avg|sm__cycles_elapsed\.avg)"'
    Path("rates.csv").write_text(re.sub(totals, r'\1.other"', profile.read_text()))
    assert "per_second" in written("import", "rates.csv")["kernels"][0]
    Path("table.csv").write_text("name,dtype,flops,unit,threads\nk,fp32,1e9,vector,1\n")
    result = written("import", "table.csv", "--machine", "h100-sxm")
    assert result["kernels"][0]["declared"]["unit"] == "vector"


@pytest.mark.parametrize(
    ("source", "kinds"),
    [
        ("roofline/formats/machine_file.cpp", ["machine"]),
        ("roofline/formats/result_file.cpp", ["result"]),
        ("roofline/reports/documents/comparison_file.cpp", ["diff"]),
    ],
)
def test_the_keys_that_only_some_runs_write(source, kinds):
    spellings = r'\["(\w+)"\]|\{"(\w+)", [^"]|put\(json, "(\w+)"'
    keys = {"".join(found) for found in re.findall(spellings, (ROOT / source).read_text())}
    assert 10 < len(keys) < 200
    assert keys - keys_of(*kinds) - {"footprint"} == set()


@pytest.mark.parametrize("name", sorted(SCHEMAS))
def test_the_schema_explains_each_key(name):
    conditions = [own.get("if") for own in objects_in(SCHEMAS[name])]
    holders = [own for own in objects_in(SCHEMAS[name]) if own not in conditions]
    keys = [entry for own in holders for entry in own.get("properties", {}).items()]
    assert [key for key, value in keys if not value.get("description", "").endswith(".")] == []


def test_the_manual_explains_each_key_of_a_spec():
    code = " ".join(re.findall("`+([^`]+)`+", (ROOT / "docs/specs.md").read_text()))
    assert keys_of("kernel") - set(re.findall(r"\w+", code)) == set()


def test_the_kinds_of_error_are_those_of_the_program():
    table = re.search(r"kFailureNames =(.*?);", (ROOT / "cli/failure.cpp").read_text(), re.DOTALL)
    kinds = SCHEMAS["error.schema.json"]["$defs"]["error"]["properties"]["kind"]["oneOf"]
    assert [own["const"] for own in kinds] == re.findall(r'"(\w+)"', table[1])


@pytest.mark.parametrize(
    ("header", "kind", "table"),
    [
        *[
            ("model/vocabulary", "machine", table)
            for table in ["DType", "Op", "Sequence", "Unit", "Level", "Pattern", "Origin"]
        ],
        ("model/causes", "result", "Cause"),
        ("advice/advice", "result", "Change"),
        ("compare/comparison", "diff", "Verdict"),
    ],
)
def test_the_words_are_those_of_the_tables(header, kind, table):
    rows = re.findall(rf'\{{{table}::\w+, "([^"]+)"', (ROOT / f"roofline/{header}.hpp").read_text())
    assert SCHEMAS[f"{kind}.schema.json"]["$defs"][table.lower()]["enum"] == rows


@pytest.mark.parametrize(
    ("kind", "path", "value"),
    [
        ("machine", "version", 2),
        ("machine", "format", "roofline-result"),
        ("machine", "device", GONE),
        ("machine", "device/caches/0/line_bytes", 48),
        ("machine", "compute/0/dtype", "fp33"),
        ("machine", "compute/0/ops_per_second", 0),
        ("machine", "compute/0/op", "mix"),
        ("machine", "memory/0/threads", 1.5),
        ("machine", "memory/0/traffic_bytes_per_second", GONE),
        ("result", "version", 2),
        ("result", "kernels", GONE),
        ("result", "kernels/0/name", GONE),
        ("result", "kernels/0/seconds", -1),
        ("result", "kernels/0/ops", {"fp33": 1}),
        ("result", "kernels/0/bytes/l1", "many"),
        ("result", "kernels/0/causes", {"seconds": {"luck": 1}}),
        ("result", "kernels/0/causes", {"pattern": "zigzag"}),
        ("result", "machine/target", GONE),
        ("kernel", "version", 2),
        ("kernel", "kernal", "product"),
        ("kernel", "launch", GONE),
        ("kernel", "launch/block", [1, 1, 1, 1]),
        ("kernel", "caches", "hot"),
        ("kernel", "args/0/shape", [4]),
        ("kernel", "args/1/shape", GONE),
        ("kernel", "args/2/fill", 0),
    ],
)
def test_the_schema_and_the_program_refuse_a_wrong_file(build, kind, path, value):
    good = load(next(VERSION_1.glob(f"{kind}.*")))
    if kind == "kernel":
        good["source"] = str(VERSION_1 / good["source"])
    wrong = changed(good, path, value)
    assert faults(wrong, kind)
    Path("wrong.json").write_text(json.dumps(wrong))
    words = {"machine": ["peaks", "--machine"], "result": ["report"], "kernel": ["analyze"]}[kind]
    done = subprocess.run([build / "bin/roofline", *words, "wrong.json"], capture_output=True)
    assert (done.returncode, b"wrong.json" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    ("path", "value"), [("rows/0/verdict", "worse"), ("rows/0/ratio", "2x"), ("tolerance", GONE)]
)
def test_a_wrong_comparison_is_refused(written, path, value):
    good = written("diff", VERSION_1 / "result.json", VERSION_1 / "result.json")
    assert faults(changed(good, path, value), "diff")


@pytest.mark.parametrize("holder", ["", "program/", "kernels/0/", "machine/compute/0/"])
def test_a_key_of_a_later_release_is_allowed_but_not_described(holder):
    later = changed(load(VERSION_1 / "result.json"), holder + "colour", "red")
    assert faults(later, "result") == []
    assert "colour" in "".join(faults(later, "result", closed(SCHEMAS)))
