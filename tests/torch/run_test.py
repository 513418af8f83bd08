"""`roofline run` on scripts that know nothing of it."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

START = """
import sys, torch
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(32, 48, bias=False), torch.nn.Dropout())
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
x = torch.rand(16, 32)
torch.rand(100, 100) @ torch.rand(100, 100)
def train(call=model):
    loss = call(x).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    print(loss.item())
"""
PRODUCT = 2 * 16 * 32 * 48


def products_a_step(result):
    rows = [own for own in result["kernels"] if own.get("operator", {}).get("family") == "product"]
    return sum(own["ops"]["fp32"] for own in rows) / max(1, result["steps"]["count"]) / PRODUCT


def assert_as_alone(done):
    alone = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.stdout.startswith(alone.stdout + "\n")
    theirs = [own for own in done.stderr.splitlines() if not own.startswith("roofline: ")]
    assert len(theirs) == len(alone.stderr.splitlines()), done.stderr


def test_training_has_steady_steps_and_the_same_output(run):
    script = """
import warnings
for _ in range(40):
    train()
    warnings.warn("once")
print(sys.path, sys.argv)
"""
    result, done = run(START + script)
    assert (result["steps"]["count"], products_a_step(result)) == (10, 2)
    assert not [own for own in result["warnings"] if "disturbed" not in own]
    assert "other_devices" not in result
    assert_as_alone(done)


def test_a_model_whose_threads_wait_for_a_cpu_is_reported(run):
    script = """
import os, subprocess, torch
torch.set_num_threads(1)
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
model, x = torch.nn.Linear(1024, 1024), torch.rand(512, 1024)
rivals = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(3)]
for _ in range(22):
    model(x)
for rival in rivals:
    rival.kill()
"""
    result, _ = run(script, "--no-patch", "--repeat=2")
    [percent] = re.findall(r"waited for a CPU for (\d+)%", " ".join(result["warnings"]))
    # It has a quarter of its CPU, and other programs can only take more away.
    assert 65 <= int(percent) < 95


def test_the_code_inside_operators_checks_their_formulas_and_adds_no_work(run):
    # It is half of the truth. One that is too large would be withdrawn where the kernel runs fast.
    formula = {"name": "own::twice", "inputs": [["n", "n"]], "ops": "n * n * n"}
    Path("wrong.yaml").write_text(json.dumps({"operators": [formula | {"bytes_written": "n * n"}]}))
    script = """
import time, torch
torch.set_num_threads(1)
torch.manual_seed(0)
@torch.library.custom_op("own::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x @ x
conv, image = torch.nn.Conv2d(64, 64, 3, bias=False), torch.rand(4, 64, 66, 66)
x = torch.rand(384, 384, dtype=torch.float64)
def step():
    with torch.no_grad():
        return conv(image).sum().item(), torch.ops.own.twice(x).sum().item()
results = {step() for _ in range(21)}
end = time.monotonic() + 5
while time.monotonic() < end:
    results.add(step())
print(results, [line for line in open("/proc/self/status") if "Tracer" in line])
"""
    result, done = run(script, "--operators=wrong.yaml")
    rows = {own["name"]: own for own in result["kernels"]}
    convolution = 2 * 4 * 64 * 64 * 9 * 64 * 64
    assert rows["aten::convolution"]["ops"]["fp32"] == convolution * result["steps"]["count"]
    assert {own["kind"] for own in result["kernels"]} == {"operator"}
    assert "other_devices" not in result
    for name, ops in [("aten::convolution", convolution), ("own::twice", 2 * 384**3)]:
        code = rows[name]["operator"]["code"]
        assert code["ops_per_call"] == pytest.approx(ops, rel=0.05 + 2 * code["ops_error"])
    assert "[JIT]" in str(rows["aten::convolution"]["operator"]["code"]["parts"])
    assert re.search(r"own::twice .* (1\.[6-9]|2\.[0-3])\dx \+/-", done.stdout), done.stdout
    assert_as_alone(done)


def test_a_compiled_model_is_compiled_as_often_as_alone(run):
    script = """
compiled = torch.compile(model)
for _ in range(8): train(compiled)
counters = torch._dynamo.utils.counters
print(counters["frames"], counters["stats"], counters["graph_break"])
print([line for line in open("/proc/self/status") if "Tracer" in line])
"""
    result, done = run(START + script)
    assert (result["steps"]["count"], products_a_step(result)) == (5, 2)
    assert "compiled" in [own["operator"]["family"] for own in result["kernels"]]
    assert_as_alone(done)


def test_a_compiled_embedding_that_is_reduced_reads_only_its_rows(run):
    script = """
f = torch.compile(lambda x, ids, table: (x + torch.nn.functional.embedding(ids, table)).mean(-1))
for _ in range(30): f(torch.ones(4, 100, 64), torch.arange(100), torch.ones(5000, 64))
"""
    result, _ = run(START + script)
    [kernel] = [own for own in result["kernels"] if "embedding" in own["name"]]
    # For each index: itself, its row, and four rows of x.
    assert kernel["bytes_read"]["l1"] / kernel["calls"] == pytest.approx(100 * 1288, rel=0.02)


def test_a_compiled_function_has_steps(run):
    script = """
f = torch.compile(lambda x, w: (x @ w).relu())
for _ in range(30): f(x, torch.ones(32, 48))
"""
    result, _ = run(START + script)
    assert (result["steps"]["count"], products_a_step(result)) == (10, 1)


def test_gradient_accumulation_inside_the_programs_own_scope(run):
    script = """
with torch.profiler.record_function("epoch"):
    for step in range(60):
        with torch.profiler.record_function("batch"):
            model(x).sum().backward()
            if step % 4 == 3: optimizer.step()
"""
    result, _ = run(START + script)
    assert products_a_step(result) == 8


def test_a_single_call_is_recorded_with_a_warning(run):
    script = "other = torch.nn.Linear(48, 32)\nwith torch.no_grad(): other(model(x))\nsys.exit(3)"
    result, _ = run(START + script, status=3)
    assert products_a_step(result) == 2
    assert any("first step" in own for own in result["warnings"])


@pytest.mark.parametrize("steps_before", [0, 4])
def test_a_program_that_profiles_itself_gets_its_whole_trace(run, steps_before):
    script = f"""
for _ in range({steps_before}): train()
schedule = torch.profiler.schedule(wait=0, warmup=1, active=2, repeat=1)
save = lambda p: p.export_chrome_trace("own.json")
with torch.profiler.profile(schedule=schedule, on_trace_ready=save) as p:
    for _ in range(20):
        train()
        p.step()
"""
    result, _ = run(START + script)
    own = json.loads(Path("own.json").read_text())
    assert [event["name"] for event in own["traceEvents"]].count("aten::mm") == 4
    assert "roofline" not in own
    if steps_before:
        assert products_a_step(result) == 2
    else:
        assert "steps" not in result
        assert any("profiles itself" in own for own in result["warnings"])


def test_the_ranks_of_torchrun_give_one_result(run):
    script = """
torch.distributed.init_process_group("gloo")
shared = torch.nn.parallel.DistributedDataParallel(model)
for _ in range(25): train(shared)
del shared  # Else gloo's threads outlive the group, and may abort while Python ends.
torch.distributed.destroy_process_group()
"""
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    result, _ = run(START + script, launcher=launcher)
    assert [own["rank"] for own in result["ranks"]] == [0, 1]
    assert (result["steps"]["count"], products_a_step(result)) == (10, 4)
    (reduction,) = result["collectives"]
    assert (reduction["calls"], reduction["bytes"]) == (10, 10 * 32 * 48 * 4)


def test_processes_that_are_no_job_are_not_summed(run):
    script = """
import subprocess
for _ in range(5): train(model.forward)
if len(sys.argv) == 1: subprocess.run([sys.executable, __file__, "second"])
"""
    result, _ = run(START + script)
    assert ("ranks" not in result, products_a_step(result)) == (True, 2)
    assert any("not the ranks of one job" in own for own in result["warnings"])


def test_a_data_loaders_workers_are_no_ranks(run):
    script = """
class Data(torch.utils.data.Dataset):
    def __len__(self): return 6
    def __getitem__(self, index): return model(x).detach()
loader = torch.utils.data.DataLoader(Data(), num_workers=1, multiprocessing_context="fork")
for epoch in range(4):
    for _ in loader: train()
"""
    result, _ = run(START + script)
    assert "ranks" not in result
    assert products_a_step(result) == 2


def test_repeats_warm_up_and_the_users_own_sitecustomize(run, monkeypatch):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text("MARK = 'mine'")
    monkeypatch.setenv("PYTHONPATH", str(Path("site").resolve()))
    script = "for _ in range(7): train()\nassert sys.modules['sitecustomize'].MARK == 'mine'"
    result, _ = run(START + script, "--repeat=2", "--warmup=4")
    assert (result["steps"]["count"], len(result["steps"]["run_seconds"])) == (3, 2)


def test_no_operators_leaves_the_program_to_the_other_collectors(run):
    result, _ = run(
        START + "train()\nassert '_roofline_boundaries' not in sys.modules",
        "--no-operators",
        "--no-patch",
    )
    assert "steps" not in result


def test_the_gpu_self_check_passes_on_the_cpu(build, peaks, monkeypatch):
    monkeypatch.setenv("ROOFLINE_CACHE_DIR", str(peaks))
    monkeypatch.delenv("PYTHONPATH")
    script = build / "lib/roofline/configs/gpu-check/model.py"
    subprocess.run([sys.executable, script, build / "bin/roofline", ".", "cpu"], check=True)
    checks = json.loads(Path("model-checks.json").read_text())
    counts = [own for own in checks if own["tolerance"] == 0]
    assert {own["what"].split(",")[0] for own in counts} == {"import", "profile()", "run"}
    assert [own["ours"] for own in counts] == [own["reference"] for own in counts]
