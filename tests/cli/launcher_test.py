"""--launcher, through a real sshd on loopback with throw-away keys."""

import json
import os
import shlex
import socket
import subprocess
import time
from pathlib import Path

import numpy
import pytest

PEAK = ["peaks", "--dtype", "fp64", "--threads", "1", "--preset", "quick", "--format", "json"]


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


@pytest.fixture(scope="module")
def sshd(build, tmp_path_factory):
    """The words that log in."""
    folder = tmp_path_factory.mktemp("sshd")
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nAuthenticationMethods publickey\nUsePAM no\n"
    )
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    places = [Path("/usr/sbin/sshd"), build / "sshd-tools/usr/sbin/sshd"]
    program = next(place for place in places if place.exists())
    with subprocess.Popen([program, "-De", "-f", folder / "config"], stderr=subprocess.PIPE) as own:
        assert b"listening" in own.stderr.readline()
        options = [
            f"-oUserKnownHostsFile={folder}/known",
            "-oBatchMode=yes",
            "-oIdentitiesOnly=yes",
        ]
        yield ["ssh", "-Fnone", *options, f"-i{folder}/user", f"-p{port}", "127.0.0.1"]
        own.terminate()


@pytest.fixture
def there(tmp_path):
    """The other side's temporary folder, which must end up empty."""
    folder = tmp_path / "there"
    folder.mkdir()
    yield folder
    wait_until(lambda: not list(folder.iterdir()))


@pytest.fixture
def ssh(sshd, there):
    return ["--launcher", shlex.join([*sshd, "env", f"TMPDIR={there}"])]


def write_spec(source, body, name="k.yaml", **keys):
    Path(source).write_text("#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n" + body)
    Path(name).write_text(json.dumps({"source": source, "kernel": "k"} | keys))
    return name


def test_peaks_are_cached_under_the_other_machines_name(command, ssh):
    first = command(*PEAK, *ssh)
    assert "microbenchmark" in first.stderr
    assert json.loads(first.stdout)["compute"]
    cache = Path(os.environ["ROOFLINE_CACHE_DIR"])
    assert {file.parent.name for file in cache.rglob("*.json")} == {"host-" + socket.gethostname()}
    second = command(*PEAK, *ssh)
    assert "microbenchmark" not in second.stderr
    assert second.stdout == first.stdout


def test_a_spec_gives_the_counts_that_it_gives_here(command, ssh):
    spec = write_spec(
        "saxpy.c",
        "void k(int n, float* x, float* y) { for (int i = 0; i < n; ++i) y[i] += 3 * x[i]; }",
        args=[{"name": "n", "type": "int32", "value": 65536}]
        + [{"name": name, "type": "fp32", "shape": [65536]} for name in "xy"],
    )
    options = ["--preset", "quick", "--format", "json"]
    result = json.loads(command("analyze", spec, *options, *ssh).stdout)
    [kernel] = result["kernels"]
    assert kernel["ops"] == {"fp32": 2 * 65536}
    assert kernel["bytes"]["l1"] == 12 * 65536
    assert kernel["bytes"]["footprint"] == pytest.approx(8 * 65536, rel=0.01)
    assert kernel["efficiency"] == pytest.approx(kernel["min_seconds"] / kernel["seconds"])

    def extensions(flags):
        text = command("cc", *flags, "-dM", "-E", "saxpy.c").stdout
        return {
            word for word in text.split() if word.startswith(("__AVX", "__FMA", "__SSE", "__BMI"))
        }

    assert "-march=native" not in result["program"]["flags"]
    theirs, native = extensions(result["program"]["flags"]), extensions(["-march=native"])
    assert theirs <= native
    assert native & {"__AVX2__", "__FMA__", "__AVX512F__", "__AVX512VNNI__", "__BMI2__"} <= theirs


ONLY_WHAT_WAS_SENT = """
double twice(double);
void k(double* x) {
  FILE* maps = fopen("/proc/self/maps", "r");
  for (char line[999]; fgets(line, sizeof line, maps);)
    if (strstr(line, " r-xp ") && strchr(line, '/') && !strstr(line, "/there/roofline-")) abort();
  fclose(maps);
  if (twice(x[2]) != 14) abort();
}"""


def test_all_that_a_kernel_needs_is_sent_and_no_name_is_run(command, ssh, machine, tmp_path):
    odd = "a b'\"; touch $(touch pwned) `touch pwned` ü"
    numpy.save(odd + ".npy", numpy.array([5.0, 6.0, 7.0]))
    Path("twice.c").write_text("double twice(double x) { return 2 * x; }")
    library = tmp_path / "lib$(touch pwned) x.so"
    words = ["gcc", "-shared", "-fPIC", "twice.c", "-o", library, f"-Wl,-soname,{library.name}"]
    subprocess.run(words, check=True)
    spec = write_spec(
        odd + ".c",
        ONLY_WHAT_WAS_SENT,
        odd + ".yaml",
        flags=[str(library), f"-Wl,-rpath,{tmp_path}"],
        args=[{"name": "x", "type": "fp64", "file": odd + ".npy"}],
    )
    command("analyze", spec, *ssh, "--traffic", "off", "--machine", machine())
    assert not Path("pwned").exists() and not (Path.home() / "pwned").exists()


STOPS_AT_THE_SECOND_SIZE = """#include <unistd.h>
void k(int n, float* x) {
  if (n == 200) {
    FILE* mark = fopen(MARK ".new", "w");
    fprintf(mark, "%d", getpid());
    fclose(mark);
    rename(MARK ".new", MARK);
    pause();
  }
  for (int i = 0; i < n; ++i) x[i] += 1;
}"""


@pytest.mark.parametrize("victim", ["ssh", "roofline"])
def test_a_dropped_connection_keeps_what_was_finished(build, ssh, tmp_path, victim):
    mark = tmp_path / "mark"
    spec = write_spec(
        "k.c",
        STOPS_AT_THE_SECOND_SIZE,
        flags=[f'-DMARK="{mark}"'],
        sizes={"n": [100, 200]},
        args=[
            {"name": "n", "type": "int32", "value": "n"},
            {"name": "x", "type": "fp32", "shape": ["n"]},
        ],
    )
    words = [build / "bin/roofline", "analyze", spec, *ssh, "--traffic", "off"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as own:
        wait_until(mark.exists)
        children = Path(f"/proc/{own.pid}/task/{own.pid}/children").read_text().split()
        [child] = (int(it) for it in children if Path(f"/proc/{it}/comm").read_text() == "ssh\n")
        os.kill(child if victim == "ssh" else own.pid, 9)
        report = own.stdout.read()
    program = Path(f"/proc/{mark.read_text()}/exe")
    wait_until(lambda: not program.exists())
    if victim == "ssh":
        assert own.returncode == 1
        assert "Partial result" in report
        result = json.loads(Path("roofline.json").read_text())
        assert (
            "with n=200: the connection to the other machine was lost" in result["partial_reason"]
        )
        assert [kernel["ops"] for kernel in result["kernels"]] == [{"fp32": 100}]


def test_a_gpu_is_measured_and_runs_a_spec(command, build, there):
    launcher = [
        "env",
        "STAND_IN_GPUS=hopper",
        f"LD_LIBRARY_PATH={build}/tests/stand_in",
        f"TMPDIR={there}",
    ]
    Path("k.cu").write_text("__global__ void k(float* x) { x[threadIdx.x] *= 3; }")
    spec = {"source": "k.cu", "kernel": "k", "launch": {"grid": [1], "block": [64]}}
    Path("k.yaml").write_text(
        json.dumps(spec | {"args": [{"name": "x", "type": "fp32", "shape": [64]}]})
    )
    options = ["--launcher", shlex.join(launcher), "--format", "json", "--preset", "quick"]
    result = json.loads(command("analyze", "k.yaml", *options).stdout)
    [kernel] = result["kernels"]
    assert (kernel["ops"], kernel["bytes"]["l1"]) == ({"fp32": 64}, 512)
    assert kernel["seconds"] == pytest.approx(20e-6, rel=0.05)  # The stand-in's planted time.
    assert result["machine"]["compute"]


def test_what_a_login_prints_is_passed_over(command):
    command(*PEAK, "--launcher", """sh -c 'printf "Welcome!\\n{no newline"; exec "$0"'""")


@pytest.mark.parametrize(
    ("launcher", "status", "message"),
    [
        ("", 2, "needs a command"),
        ("no-such-launcher host", 1, "no program 'no-such-launcher'"),
        ("false", 1, "'false' exited with status 1 before it ran a shell"),
        ("env TMPDIR=/no/such/folder", 1, "cannot make a folder; end the launcher with"),
        ("""sh -c '"$0" | sed -u "s/^/0: /"'""", 1, "puts a label before each line"),
        ("""sh -c 'echo roofline-ready other; exec "$0"'""", 1, "starts several processes"),
    ],
)
def test_a_launcher_that_will_not_do_is_named(command, launcher, status, message):
    assert message in command(*PEAK, "--launcher", launcher, status=status).stderr


def test_a_terminal_is_refused(command, sshd):
    launcher = shlex.join([sshd[0], "-tt", *sshd[1:]])
    assert "leave out -t or --pty\n" in command(*PEAK, "--launcher", launcher, status=1).stderr


@pytest.mark.parametrize("cut", ["", "x"])
def test_an_echo_of_the_script_is_no_answer_wherever_it_is_cut(command, cut):
    Path("echoing.sh").write_text(rf"""
        sed '/^}}$/q' > script
        sed 's/roofline/\n{cut}&/g' script
        TMPDIR=/no/such/folder "$1" script""")
    stderr = command(*PEAK, "--launcher", "sh echoing.sh", status=1).stderr
    assert "cannot be used: it cannot make a folder" in stderr


def test_a_whole_program_is_refused(command):
    Path("a.c").write_text("int main() {}")
    assert "needs a kernel spec" in command("analyze", "a.c", "--launcher", "env", status=2).stderr
