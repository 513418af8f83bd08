"""What the tests of `roofline run` on other compilers' programs share."""

import json
import os
import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
KNOWN_OPS = 600_000 * 2 * 1000
# A sanitized roofline is slower to patch code, simulate caches and save, while the program is not.
# For the same result, it has to be given so many times as long.
STRETCH = 6 if "ROOFLINE_ASAN_RUNTIME" in os.environ else 1


def shell(script):
    subprocess.run(script, shell=True, check=True)


@pytest.fixture
def profile(build, machine):
    """Returns the result, once the program has behaved as it does on its own."""

    def run(*program, options=(), under=(), compares=True):
        words = [build / "bin/roofline", "run", "--machine", machine(has_caches=True), *options]
        words += ["--verbose", "-o", "r.json"]
        # On a busy machine a brief kernel may be over before it has its copy.
        for _ in range(4):
            done = subprocess.run([*under, *words, "--", *program], capture_output=True, text=True)
            if "counting starts only once it is hot" not in " ".join(done.stdout.split()):
                break
        alone = subprocess.run(program, capture_output=True, text=True) if compares else None
        status = alone.returncode if alone else 0
        assert done.returncode == (status if status >= 0 else 128 - status), done.stderr
        assert not alone or done.stdout.startswith(alone.stdout + "\n")
        return json.loads(Path("r.json").read_text()) | {"text": done.stdout}

    return run


def named(result, name):
    [kernel] = [kernel for kernel in result["kernels"] if kernel["name"].startswith(name)]
    return kernel


def counted(kernel, dtype="fp64"):
    """Without what was extrapolated."""
    return pytest.approx(kernel["ops"][dtype] * kernel["counted_share"], rel=1e-9)


def is_known(kernel, ops):
    """A busy machine may leave a count unknown, but never wrong."""
    if kernel["ops"] is None:
        assert "counting starts only once it is hot" in kernel["unknown_because"]
        return False
    error = kernel.get("extrapolation_error", 0)
    assert error <= 0.05
    assert kernel["ops"]["fp64"] == pytest.approx(ops, rel=0.01 + 4 * error)
    return True


def known_in_a_few_runs(run):
    return any(run() for _ in range(4))
