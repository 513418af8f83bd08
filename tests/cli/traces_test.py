"""Invented traces of a GPU, whose figures have closed forms."""

import csv
import gzip
import io
import json
import random
import re
import subprocess
from pathlib import Path

import pytest
from invented_traces import BF16, FP32, Trace, model
from pytest import approx

# Of the H100's datasheet.
BF16_RATE, TF32_RATE, FP32_RATE, DRAM_RATE = 989.4e12, 494.7e12, 66.9e12, 3.35e12


@pytest.fixture
def place(command):
    def run(trace, *options, name="result.json"):
        Path("t.json").write_bytes(trace.text().encode() if isinstance(trace, Trace) else trace)
        command("import", "t.json", "-o", name, *options)
        return json.loads(Path(name).read_text())

    return run


def by_name(result):
    return {own["name"]: own for own in result["kernels"]}


def changes(result):
    return {own["change"]: own for own in result["step"]["advice"]}


PRODUCT_SECONDS, RELU_SECONDS = 2 * 4096**3 / BF16_RATE, 2**28 / DRAM_RATE


def test_operators_are_ranked_by_what_they_lose_and_add_up_to_the_step(place):
    result = place(model(steps=3))
    relu, product = result["kernels"]
    assert (product["kind"], product["shapes"], product["calls"]) == (
        "operator",
        [[4096, 4096]] * 2,
        3,
    )
    assert (product["ops"], product["bound"]) == ({"bf16": 3 * 2 * 4096**3}, "compute")
    assert product["origins"]["ops"] == "declared"
    assert (relu["bound"], relu["lost_seconds"]) == ("dram", approx(3 * (200e-6 - RELU_SECONDS)))
    assert result["step"]["seconds"] == approx(400e-6, rel=0.01)
    assert result["step"]["min_seconds"] == approx(PRODUCT_SECONDS + RELU_SECONDS)
    assert result["step"]["tensor_roof_share"] == approx(PRODUCT_SECONDS / 400e-6, rel=0.01)
    assert result["coverage"] == {"placed": 1, "explained": approx(0.5), "rest": {}}
    assert result["idle_seconds"] == 0


def test_a_saved_result_opens_whole(place, command):
    trace = (
        model(steps=2)
        .op("aten::mul", [[2**26], [2**26]], 150)
        .launch(9, "Memcpy HtoD", category="gpu_memcpy")
    )
    result = place(trace)
    assert json.loads(command("report", "result.json", "--format=json").stdout) == result


def test_only_the_outermost_operator_with_a_formula_counts(place):
    trace = Trace()
    shapes = {
        "Input Dims": [[64], [32, 16], [16, 64], [], []],
        "Input type": [BF16] * 3 + ["Scalar"] * 2,
    }
    trace.add("cpu_op", "aten::linear", trace.host - 2, 20, **shapes)
    trace.add("cpu_op", "aten::addmm", trace.host - 1, 18, **shapes)
    (row,) = place(trace.op("aten::copy_", [[32, 64], [32, 64]], 3).launch(7))["kernels"]
    assert (row["name"], row["calls"], row["seconds"]) == ("aten::addmm", 1, approx(10e-6))
    assert row["ops"] == {"bf16": 2 * 32 * 16 * 64}


def test_a_kernels_name_tells_tf32_from_fp32(place):
    trace = Trace().product(
        4096, 4096, 4096, 2500, dtype=FP32, kernel="sm80_xmma_gemm_f32f32_f32f32"
    )
    result = place(
        trace.product(4096, 4096, 4096, 400, dtype=FP32, kernel="sm90_xmma_gemm_f32f32_tf32f32")
    )
    ops = 2 * 4096**3
    assert [(own["ops"], own["min_seconds"]) for own in result["kernels"]] == [
        ({"fp32": ops}, approx(ops / FP32_RATE)),
        ({"tf32": ops}, approx(ops / TF32_RATE)),
    ]
    assert changes(result)["use_tensor_cores"]["max_saved_seconds"] == approx(
        2500e-6 - ops / TF32_RATE
    )


def test_data_that_fits_l2_is_not_held_to_dram(place, command):
    trace = Trace().op("aten::relu", [[2**22]], 3).op("aten::relu_", [[20 * 2**20]], 15)
    # 60 MiB, at twice DRAM's rate.
    result = place(trace.op("aten::neg", [[15 * 2**20]], 60 * 2**20 / DRAM_RATE / 2e-6))
    rows = by_name(result)
    assert [
        (rows[name]["bound"], rows[name]["bytes"]["dram"]) for name in ["aten::relu", "aten::relu_"]
    ] == [("l2", 0)] * 2
    assert rows["aten::neg"]["terms"]["dram"] == approx(10 * 2**20 / DRAM_RATE)
    assert max(own["efficiency"] for own in result["kernels"]) < 1
    on_t4 = json.loads(command("report", "result.json", "--machine=t4", "--format=json").stdout)
    assert by_name(on_t4)["aten::relu"]["bytes"]["dram"] == 2**24


def test_work_that_the_time_disproves_is_unknown_and_a_little_excess_is_shown(place, command):
    trace = Trace().product(4096, 4096, 4096, 10).product(4096, 4096, 8192, 250)
    for size in range(30):
        trace.op("aten::relu", [[size + 2]], 20)
    result = place(trace)
    assert result["coverage"]["rest"] == {
        "its time shows that it does less work than its formula": approx(10 / 860)
    }
    assert "111%!" in command("report", "result.json").stdout


def test_unknown_work_is_listed_with_its_time_and_its_reason(place):
    trace = Trace()
    trace.add("kernel", "earlier", trace.device - 10, 10, device=0, correlation=10**6)
    trace.op("my::op", [[8]], 20).launch(30, "replayed", "cudaGraphLaunch").launch(15, "by_hand")
    result = place(trace.op("aten::relu", [[8]], 25))
    unknown = {own["name"]: own["seconds"] for own in result["kernels"] if own["ops"] is None}
    assert unknown == approx(
        {"my::op": 20e-6, "replayed": 30e-6, "by_hand": 15e-6, "(launched before the trace)": 10e-6}
    )
    assert result["coverage"]["placed"] == approx(0.25)
    assert sorted(result["coverage"]["rest"].values()) == approx([0.1, 0.15, 0.2, 0.3])
    assert result["step"]["seconds"] == approx(90e-6)


def test_collectives_and_transfers_are_apart(place):
    message = {
        "Collective name": "allreduce",
        "dtype": "BFloat16",
        "In msg nelems": 500,
        "Out msg nelems": 500,
    }
    trace = model().op("record_param_comms", [[500]], 40, facts=message, kernel="ncclDevKernel")
    trace.op(
        "aten::copy_",
        [[100], [100]],
        2,
        kernel="Memcpy HtoD (Pinned -> Device)",
        category="gpu_memcpy",
    )
    result = place(trace)
    assert set(by_name(result)) == {"aten::mm", "aten::relu"}
    assert [tuple(own.values()) for own in result["collectives"] + result["transfers"]] == [
        ("allreduce", 1, approx(40e-6), 1000, approx(25e6)),
        ("host to device", 1, approx(2e-6), 200, approx(100e6)),
    ]


def test_idle_time_names_the_host_calls(place):
    trace = Trace().op("aten::relu", [[8]], 500)
    waited = trace.device - trace.host
    trace.add("cpu_op", "aten::item", trace.host, waited + 10)
    trace.add("cuda_runtime", "cudaStreamSynchronize", trace.host, waited + 2)
    trace.add("user_annotation", "enumerate(DataLoader)#next", trace.device + 20, 300)
    trace.host = trace.device + 400
    result = place(trace.op("aten::relu", [[9]], 500))
    assert result["idle_seconds"] == approx(403e-6)
    assert result["steps"]["idle_by_host_call"] == approx(
        {"aten::item": 10e-6, "the DataLoader": 300e-6, "aten::relu": 3e-6, "Python": 90e-6}
    )
    assert list(changes(result)) == ["avoid_waits"]
    assert "aten::item" in changes(result)["avoid_waits"]["evidence"]


def test_many_small_launches_are_launch_bound(place):
    trace = Trace()
    for _ in range(100):
        trace.product(8, 8, 8, 1)
    advice = changes(place(trace))["launch_less"]
    assert (advice["max_saved_seconds"], advice["max_gain"]) == (approx(396e-6), approx(4.96))


def test_fusing_may_save_the_gaps_too_and_joins_no_two_steps(place):
    trace = Trace()
    for number in range(50):
        both = lambda: trace.op("aten::relu", [[8]], 1).op("aten::neg", [[8]], 1)  # noqa: E731
        trace.within("user_annotation", f"ProfilerStep#{number}", both)
    result = place(trace.product(8, 8, 8, 100))
    (chain,) = by_name(result)["aten::relu"]["operator"]["chains"]
    assert (chain["operators"], chain["calls"]) == (["aten::relu", "aten::neg"], 50)
    saved = changes(result)["fuse_operators"]["max_saved_seconds"]
    assert saved == approx(2e-6 + result["idle_seconds"] / 50, rel=1e-3)


def test_odd_sizes_and_empty_waves(place):
    advice = changes(place(Trace().product(4096, 50257, 768, 1500)))
    assert "50257 is no multiple of 8" in advice["pad_sizes"]["evidence"]
    assert not changes(place(Trace().product(4099, 50264, 768, 1500)))
    advice = changes(place(Trace().product(1024, 1024, 8192, 100, **{"blocks per SM": 1.1})))
    assert advice["fill_waves"]["max_gain"] == approx(1 / 0.55)


def test_a_run_of_memory_bound_operators_and_unfused_attention(place):
    size = 2**26
    trace = Trace().op("aten::mul", [[size], [size]], 130).op("aten::tanh", [[size]], 90)
    advice = changes(place(trace.op("aten::relu", [[size // 2]], 50)))
    assert advice["fuse_operators"]["max_saved_seconds"] == approx(220e-6 - 6 * size / DRAM_RATE)

    scores = [64, 2048, 2048]
    trace = Trace().op("aten::bmm", [[64, 2048, 64], [64, 64, 2048]], 300)
    trace.op("aten::div", [scores, "8"], 400).op("aten::_softmax", [scores, "-1", "False"], 400)
    advice = changes(place(trace.op("aten::bmm", [scores, [64, 2048, 64]], 300)))
    assert list(advice) == ["fuse_attention"]
    assert "bmm, div, _softmax, bmm" in advice["fuse_attention"]["evidence"]


@pytest.mark.parametrize(("left", "right", "causal"), [(3, 0, True), (2, 5, False), (-1, 1, False)])
def test_a_sliding_window_has_the_pairs_that_it_sees(place, left, right, causal):
    queries, keys = 9, 20
    inputs = [[1, queries, 2, 8], *[[1, keys, 2, 8]] * 2, "", "", "9", "20", "0.", str(causal)]
    trace = Trace().op(
        "aten::_flash_attention_forward", [*inputs, "False", "", str(left), str(right)], 5
    )
    ahead = [j - (i + keys - queries) for i in range(queries) for j in range(keys)]
    pairs = sum(own <= right and (left < 0 or own >= -left) for own in ahead)
    assert place(trace)["kernels"][0]["ops"] == {"bf16": 4 * 2 * 8 * pairs}


def test_inductors_kernels_have_the_bytes_of_their_arguments(place):
    trace = Trace().op("triton_poi_fused_add_0", [[4, 100], [100], ([4, 100], FP32), "400"], 5)
    trace.op("triton_poi_fused_embedding_1", [([4], "long int"), [50000, 100], [4, 100], "400"], 5)
    rows = by_name(place(trace.op("triton_tem_fused_mm_2", [[8, 8]] * 3, 5)))
    assert [rows[name]["bytes"].get("l1") for name in sorted(rows)] == [
        800 + 200 + 1600,
        32 + 800 + 800,
        None,
    ]


def test_groups_have_the_sum_of_their_members_least_times(place, command):
    place(model(steps=2).product(16, 8192, 8192, 60))
    least = 2 * PRODUCT_SECONDS + 2 * (8192**2 + 2 * 16 * 8192) / DRAM_RATE

    def groups(by):
        command("report", "result.json", "--by", by, "-o", "groups.json")
        saved, again = (
            json.loads(Path("groups.json").read_text()),
            command("report", "groups.json", "--format=json"),
        )
        times = {own["name"]: own["min_seconds"] for own in saved["kernels"]}
        assert times == {
            own["name"]: own["min_seconds"] for own in json.loads(again.stdout)["kernels"]
        }
        return times

    assert groups("operator") == approx({"aten::mm": least, "aten::relu": 2 * RELU_SECONDS})
    assert groups("module")["Linear"] == approx(2 * PRODUCT_SECONDS)
    assert groups("scope") == approx({"=tail": 2 * RELU_SECONDS, "(no scope)": least})
    rows = list(
        csv.DictReader(
            io.StringIO(command("report", "result.json", "--by=scope", "--format=csv").stdout)
        )
    )
    assert {own["name"] for own in rows} == {"'=tail", "(no scope)"}
    place(Trace().product(8, 8, 8, 1))
    assert "with_stack=True" in command("report", "result.json", "--by=module", status=2).stderr


def test_a_projection_has_least_times_and_a_range_for_the_step(place, command):
    projected = place(model(), "--machine=a100", name="projected.json")
    product, relu = 2 * 4096**3 / 312e12, 2**28 / 2.039e12
    assert projected["projected"] and by_name(projected)["aten::mm"]["efficiency"] is None
    assert projected["step"]["min_seconds"] == approx(product + relu)
    keeping_losses = 400e-6 + product + relu - PRODUCT_SECONDS - RELU_SECONDS
    keeping_shares = 200e-6 * (product / PRODUCT_SECONDS + relu / RELU_SECONDS)
    assert projected["step"]["projected_seconds"] == approx(
        [keeping_losses, keeping_shares], rel=0.01
    )
    place(model())
    later = json.loads(command("report", "result.json", "--machine=a100", "--format=json").stdout)
    assert later["step"] == projected["step"]


def test_the_machine_comes_from_the_cache_before_a_datasheet(place):
    roof = {
        "dtype": "bf16",
        "unit": "matrix",
        "op": "matrix",
        "threads": 1,
        "ops_per_second": 800e12,
    }
    device = {"name": "NVIDIA H100 80GB HBM3", "multiprocessors": 132}
    Path("cache").mkdir()
    entry = {
        "format": "roofline-machine",
        "version": 1,
        "target": "cuda",
        "device": device,
        "compute": [roof],
    }
    Path("cache/cuda-roof-1.json").write_text(json.dumps(entry))
    rows = by_name(place(model()))
    assert rows["aten::mm"]["min_seconds"] == approx(2 * 4096**3 / 800e12)
    assert rows["aten::relu"]["min_seconds"] == approx(RELU_SECONDS)


def test_a_card_under_another_name_and_one_that_is_unknown(place):
    assert place(Trace("Tesla V100-SXM2-32GB", 80).product(8, 8, 8, 1))["coverage"]["placed"] == 1
    slice_of_a_card = place(Trace(multiprocessors=16).product(8, 8, 8, 1))
    assert slice_of_a_card["coverage"]["placed"] == 0
    assert "--machine" in slice_of_a_card["warnings"][0]
    assert not place(Trace("", 304).product(8, 8, 8, 1), "--machine=mi300x")["projected"]


def test_diff_pairs_by_name_and_shapes_whatever_the_number_of_steps(place, command):
    place(model(steps=2), name="old.json")
    place(model(steps=5, slowdown=2), name="new.json")
    done = command("diff", "old.json", "new.json", "--format=json", "--fail-above=10%", status=1)
    ratios = {own["label"]: own["ratio"] for own in json.loads(done.stdout)["rows"]}
    assert ratios == approx(
        {"aten::mm bf16 4096x4096 (2)": 2, "aten::relu bf16 67108864": 1, "(the step)": 1.5},
        rel=0.01,
    )


def test_the_gate_sees_work_on_a_gpu_that_is_new(place, command):
    place(Trace().product(8, 8, 8, 100), name="old.json")
    trace = Trace().product(8, 8, 8, 100).product(8, 8, 8, 90)
    trace.events[-1]["args"]["device"] = 1
    place(trace, name="new.json")
    done = command("diff", "old.json", "new.json", "--format=json", "--fail-above=50%", status=1)
    rows = {own["label"]: own for own in json.loads(done.stdout)["rows"]}
    assert rows["(all GPUs)"]["ratio"] == approx(1.9)


def test_formulas_of_a_file(place, command):
    trace = Trace().op("my::linear", [[4, 8, 16], [32, 16], "3"], 5)
    formula = """operators:
  - name: my::linear
    inputs: [["*m", k], [n, k], passes]
    unit: matrix
    ops: 2 * m * n * k * passes
    bytes_written: m * n * itemsize
"""
    Path("own.yaml").write_text(formula)
    (row,) = place(trace, "--operators=own.yaml")["kernels"]
    assert (row["ops"], row["bytes"]["l1"]) == ({"bf16": 6 * 32 * 32 * 16}, 2 * (512 + 512 + 1024))
    Path("own.yaml").write_text(formula.replace("[n, k]", "[k, n]"))
    assert "do not match" in place(trace, "--operators=own.yaml")["kernels"][0]["unknown_because"]
    Path("own.yaml").write_text(formula.replace("bytes_written", "byte_written"))
    refusal = command("import", "t.json", "--operators=own.yaml", status=1).stderr
    assert "own.yaml:6: unknown key 'byte_written'; did you mean 'bytes_written'?" in refusal


@pytest.mark.parametrize(
    ("ran", "waited", "percents"),
    [(3, 1, ["25"]), (9, 1, []), (0.01, 0.01, []), (-9, 10, ["100"]), (1, -5, [])],
)
def test_long_waits_for_a_cpu_that_the_recorder_saw_are_reported(place, ran, waited, percents):
    facts = {"roofline": {"cpu_seconds": ran, "cpu_wait_seconds": waited}}
    result = place(json.dumps(facts | json.loads(model().text())).encode())
    assert re.findall(r"waited for a CPU for (\d+)%", " ".join(result["warnings"])) == percents


def test_a_trace_without_shapes_says_how_to_record_them(place):
    trace = model()
    for event in trace.events:
        event["args"] = {key: own for key, own in event["args"].items() if "Input" not in key}
    result = place(trace)
    assert "record_shapes=True" in result["warnings"][0]
    assert {name: own["seconds"] for name, own in by_name(result).items()} == approx(
        {"aten::mm": 200e-6, "aten::relu": 200e-6}
    )


def test_unknown_fields_reach_no_output(command):
    trace = model()
    trace.gpu["token"] = "SECRET"
    for event in trace.events:
        event["args"] |= {
            "kernel_file": "/home/SECRET",
            "env": {"name": "SECRET", "Input type": ["SECRET"]},
        }
    Path("t.json").write_text(trace.text(env={"name": "SECRET"}, traceName="SECRET"))
    for form in ["text", "json", "csv", "md", "svg", "html"]:
        shown = command("import", "t.json", "--format", form).stdout
        assert "SECRET" not in shown and "4096" in shown


def test_any_order_compression_and_layout_give_the_same(place):
    trace = model(steps=400)
    plain = place(trace)
    random.Random(1).shuffle(trace.events)
    text = json.dumps(
        {"traceEvents": trace.events, "deviceProperties": [trace.gpu]}, indent=4
    ).encode()
    assert len(text) > 2**20
    zstd = subprocess.run(["zstd", "-c"], input=text, capture_output=True, check=True).stdout
    for content in [
        text,
        b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        gzip.compress(text),
        zstd,
    ]:
        assert place(content) == plain


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_truncated_trace_gives_what_it_holds(place, pack):
    whole = pack(model(steps=200).text().encode())
    result = place(whole[: len(whole) // 2])
    assert result["partial"] and "cut short" in result["partial_reason"]
    product = by_name(result)["aten::mm"]
    assert 80 < product["calls"] < 120
    assert product["efficiency"] == approx(PRODUCT_SECONDS / 200e-6)


def test_a_trace_that_ends_before_its_kernels_has_no_times(place):
    trace = model()
    trace.events.sort(key=lambda own: own["cat"] != "cpu_op")
    text = trace.text()
    result = place(text[: text.index("cuda_runtime")].encode())
    product = by_name(result)["aten::mm"]
    assert (product["seconds"], product["min_seconds"]) == (None, approx(PRODUCT_SECONDS))


def test_damaged_events_never_crash_it(build):
    seeded = random.Random(2)
    values = [
        None,
        -1,
        0,
        1e300,
        2**63 - 1,
        "",
        "x",
        "[",
        [],
        [[]],
        [[-5, 0]],
        [[2**62] * 9],
        {},
        ["TensorList"],
    ]
    names = [
        "mm",
        "addmm",
        "convolution",
        "convolution_backward",
        "sum",
        "max",
        "cat",
        "embedding",
        "topk",
        "avg_pool2d",
        "copy_",
        "where",
    ]
    names += [
        "native_layer_norm",
        "_foreach_add_",
        "_fused_adam_",
        "_flash_attention_forward",
        "upsample_nearest2d",
    ]
    for _ in range(40):
        trace = model()
        for name in names:
            shapes = [
                [seeded.choice([0, 1, 7]) for _ in range(seeded.randint(0, 4))] for _ in range(3)
            ]
            scalars = [
                seeded.choice(["", "0", "-9", "[0, 0]", "1e99", "[3, -1]", "nan"]) for _ in range(9)
            ]
            trace.op(
                "aten::" + name,
                (shapes[: seeded.randint(1, 3)] + scalars)[: seeded.randint(1, 12)],
                2,
            )
        for event in seeded.sample(trace.events, 12):
            fields = seeded.choice([event, event["args"] or event])
            fields[seeded.choice(list(fields))] = seeded.choice(values)
        Path("t.json").write_text(trace.text())
        done = subprocess.run(
            [build / "bin/roofline", "import", "t.json", "-o", "r.json", "-o", "r.html"],
            capture_output=True,
        )
        assert done.returncode == 0, done.stderr
        subprocess.run(
            [build / "bin/roofline", "report", "r.json"], stdout=subprocess.DEVNULL, check=True
        )
