"""Jobs of several ranks: under real Open MPI, and as other launchers and hosts would start them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from patching import STRETCH

SHARE = 2 * 1000 * 100_000
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader"]


@pytest.fixture(scope="module")
def app(build, tmp_path_factory):
    program = tmp_path_factory.mktemp("mpi") / "app"
    source = Path(__file__).parent / "programs/ranks.c"
    settings = os.environ | {"OMPI_CC": str(build / "bin/roofline-cc")}
    subprocess.run(["mpicc", "-O2", source, "-o", program], env=settings, check=True)
    return program


@pytest.fixture
def mpirun(build, app):
    def run(ranks, options=(), arguments=(), more=()):
        ours = [build / "bin/roofline", "run", *options, "--", app, *arguments]
        # The seconds that a rank has to save its result once the job is stopped. The default is 1.
        grace = ["--mca", "odls_base_sigkill_timeout", str(STRETCH)]
        words = [*MPIRUN, *grace, "-n", str(ranks), *ours, *more]
        done = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        return done, json.loads(Path("roofline.json").read_text())

    return run


def scale_in(holder):
    return next(k for k in holder["kernels"] if k["name"] == "scale" and k["kind"] == "loop")


def test_four_ranks_give_their_kernels_their_sum_and_their_imbalance(mpirun, command):
    done, result = mpirun(4, ["--preset", "quick"])
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("sum 8.000") == 1
    assert done.stderr.count("microbenchmark") == 1
    assert [path.name for path in Path().glob("roofline.json*")] == ["roofline.json"]
    assert [rank["rank"] for rank in result["ranks"]] == [0, 1, 2, 3]
    own = [scale_in(rank) for rank in result["ranks"]]
    assert [kernel["ops"] for kernel in own] == [{"fp64": n * SHARE} for n in (1, 2, 3, 4)]
    whole = scale_in(result)
    assert whole["ops"] == {"fp64": 10 * SHARE}
    assert whole["seconds"] == max(kernel["seconds"] for kernel in own)
    assert whole["imbalance"] == pytest.approx(1 - 2.5 / 4)
    assert whole["threads"] == min(4, result["machine"]["device"]["threads"])
    # Each has a quarter of the roofs, and the last does four tenths of the work.
    assert own[3]["min_seconds"] == pytest.approx(whole["min_seconds"] * 4 * 0.4)

    again = json.loads(command("report", "roofline.json", "--format", "json").stdout)
    assert again["ranks"] == result["ranks"]
    one = json.loads(command("report", "roofline.json", "--rank", "2", "--format", "json").stdout)
    assert scale_in(one)["ops"] == {"fp64": 3 * SHARE}
    assert scale_in(one)["min_seconds"] == own[2]["min_seconds"]
    assert "ranks 0-3" in command("report", "roofline.json", "--rank", "4", status=2).stderr
    for form in ("text", "md", "html"):
        assert (
            result["ranks"][3]["host"]
            in command("report", "roofline.json", "--format", form).stdout
        )


def test_the_traffic_run_is_made_by_all_ranks(mpirun, machine):
    done, result = mpirun(2, ["--traffic", "fast", "--machine", machine()])
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("sum") == 1
    for rank in result["ranks"]:
        assert scale_in(rank)["bytes"]["footprint"] == pytest.approx(8000, rel=0.1)


def test_a_traffic_run_that_hangs_is_given_up(mpirun, machine):
    done, result = mpirun(
        2, ["--traffic", "fast", "--machine", machine()], ["hang-when-repeated", "1"]
    )
    assert "traffic beyond L1 is unknown" in done.stderr
    assert scale_in(result)["ops"] == {"fp64": 3 * SHARE}
    assert "dram" not in scale_in(result)["bytes"]


@pytest.mark.parametrize(
    ("mishap", "rank", "cause", "shares"),
    [
        ("crash", 1, "rank 1: the program was ended by SIGKILL", 6),
        ("abort", 2, "the program was interrupted", 6),
        ("leave", 1, "the program was interrupted", 6),
        ("kill-roofline", 0, "rank 0: its roofline left no result", 5),
    ],
)
def test_a_dead_rank_ends_the_job_and_what_was_counted_is_kept(
    mpirun, machine, mishap, rank, cause, shares
):
    options = ["--traffic", "fast", "--machine", machine()]
    done, result = mpirun(3, options, [mishap, str(rank)])
    assert done.returncode != 0
    assert cause in result["partial_reason"]
    assert scale_in(result)["ops"] == {"fp64": shares * SHARE}


def test_ranks_are_not_pinned_to_the_same_cpu(build, machine):
    script = "import os; print(len(os.sched_getaffinity(0)), os.environ['OMP_NUM_THREADS'])"
    ours = [build / "bin/roofline", "run", "--machine", machine(), "--threads", "1"]
    words = [*MPIRUN, "--bind-to", "none", "-n", "2", *ours, "--", sys.executable, "-c", script]
    lines = subprocess.check_output(words, text=True, stdin=subprocess.DEVNULL).splitlines()
    assert lines[:2] == [f"{len(os.sched_getaffinity(0))} 1"] * 2


def test_ranks_without_roofline_are_left_out(mpirun, machine, app):
    options = ["--traffic", "fast", "--machine", machine()]
    done, result = mpirun(1, options, more=[":", "-n", "2", app])
    assert done.returncode == 0, done.stderr
    assert "ranks 1-2: left out" in done.stderr
    assert "not all ranks are there for a second run" in done.stderr
    assert scale_in(result)["ops"] == {"fp64": SHARE}


PLAIN = """#include <stdlib.h>
double a[1000];
int main(int n, char** w) {
  for (long pass = atol(w[1]); pass > 0; --pass) {
    for (int i = 0; i < 1000; ++i) a[i] = a[i] * 0.5 + n;
    __asm__ volatile("" ::: "memory");
  }
}"""
HOST = """#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>
int uname(struct utsname* it) {
  syscall(SYS_uname, it);
  strcpy(it->nodename, getenv("HOST"));
  return 0;
}"""


@pytest.mark.parametrize(
    "variables", [("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"), ("PMI_RANK", "PMI_SIZE")]
)
def test_nodes_add_their_roofs(build, command, machine, variables):
    Path("plain.c").write_text(PLAIN)
    Path("host.c").write_text(HOST)
    command("cc", "-O2", "plain.c", "-o", "plain")
    subprocess.run(["gcc", "-shared", "-fPIC", "host.c", "-o", "host.so"], check=True)
    words = [build / "bin/roofline", "run", "--machine", machine(), "--", "./plain", "200000"]
    ranks = [
        subprocess.Popen(
            words,
            env=os.environ
            | dict(zip(variables, [str(rank), "3"], strict=True))
            | {"HOST": f"node{rank}", "LD_PRELOAD": "./host.so"},
        )
        for rank in range(3)
    ]
    assert [rank.wait() for rank in ranks] == [0, 0, 0]
    result = json.loads(Path("roofline.json").read_text())
    assert [rank["host"] for rank in result["ranks"]] == ["node0", "node1", "node2"]
    assert result["machine"]["device"]["name"] == "3 x Paper"
    whole = result["kernels"][0]
    assert (whole["threads"], whole["imbalance"]) == (3, 0)
    assert whole["terms"] == pytest.approx({"compute": 4e8 / 100e9, "l1": 3.2e9 / 200e9})
    assert result["ranks"][1]["kernels"][0]["terms"] == pytest.approx(whole["terms"])


def test_a_batch_script_is_no_rank_and_a_job_is_not_repeated(command, machine, monkeypatch):
    monkeypatch.setenv("SLURM_PROCID", "0")
    monkeypatch.setenv("SLURM_NTASKS", "4")
    options = ["run", "--machine", machine(), "--repeat", "2", "--format", "json", "--", "true"]
    assert "ranks" not in json.loads(command(*options).stdout)
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    assert "--repeat does not go with a job" in command(*options, status=2).stderr
    assert not list(Path().glob("*.ranks-*"))


def test_a_job_prints_one_json_document(mpirun, machine):
    done, saved = mpirun(2, ["--machine", machine(), "--traffic=off", "--format=json"])
    assert json.loads(done.stdout) == saved
