"""pip builds a wheel from a git URL, which then works with its source gone."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.stranger import MOUNTS, UNSHARE, Stranger, can_hide

USE = """
import roofline, sys
assert roofline.__file__.startswith(sys.prefix)
assert 1e7 < roofline.peak("fp32", threads=1) < 1e12
spec = {"source": "a.c", "kernel": "a", "args": [{"name": "x", "type": "fp32", "shape": [8]}]}
print(roofline.analyze(spec, code="void a(float* x) { *x += 1; }", traffic="off")[0].ops)
"""


def check_the_clang_of_get_clang(user, program, scripts):
    """The program names the command, and looks where that installs, once that is complete."""
    assert "conda-forge" in subprocess.check_output(
        [scripts / "roofline-get-clang", "-h"], text=True
    )
    version = int((program.parents[1] / "lib/roofline/clang-version").read_text())
    llvm = Path(f"/usr/lib/llvm-{version}")
    if not llvm.exists() or not can_hide():
        return
    ask = f"from roofline import _clang; print(_clang.prefix_for({version}))"
    said = subprocess.check_output([scripts / "python", "-c", ask], env={"HOME": user.home})
    prefix = Path(os.fsdecode(said.strip()))
    prefix.mkdir(parents=True)
    moved = {"mounts": {prefix: llvm, llvm: user.top / "empty"}}
    refusal = user.run(program, "analyze", "triad.c", status=1, **moved).stderr
    assert f"needs clang {version}" in refusal and "run `roofline-get-clang`" in refusal
    prefix.with_suffix(".complete").touch()
    result = user.check_triad(program, "analyze", "triad.c", "--traffic=off", **moved)
    assert result["program"]["compiler"] == str(prefix / "bin/clang")
    # It also comes before the clang of the build, which may lack lld or OpenMP.
    both = {"mounts": {prefix: llvm}}
    result = user.check_triad(program, "analyze", "triad.c", "--traffic=off", **both)
    assert result["program"]["compiler"] == str(prefix / "bin/clang")


def test_a_wheel_from_a_git_url_works_in_a_fresh_environment(root, build, tmp_path, monkeypatch):
    def run(*command, **options):
        return subprocess.check_output(command, text=True, **options)

    monkeypatch.delenv("PYTHONPATH")
    if not (root / ".git").exists():
        pytest.skip("this is no git checkout")
    # The files as they are now, committed or not.
    run("git", "init", "-q", "source")
    git = ["git", "--git-dir", tmp_path / "source/.git", "--work-tree", root]
    run(*git, "add", "-A")
    run(*git, "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-qm", "-")
    # In a folder `build` of its own, ccache finds the objects of ours.
    (tmp_path / "pip").mkdir()
    cached = {"TMPDIR": tmp_path / "pip", "CCACHE_BASEDIR": tmp_path}
    if shutil.which("ccache"):
        cached["CMAKE_CXX_COMPILER_LAUNCHER"] = "ccache"
    wheel = ["wheel", "--no-deps", "--config-settings=build-dir=build", "-w", "wheels"]
    url = f"git+{(tmp_path / 'source').as_uri()}"
    run(sys.executable, "-m", "pip", *wheel, url, env=os.environ | cached)
    shutil.rmtree("source")
    assert [path.name.split("-")[2:4] for path in Path("wheels").iterdir()] == [["cp310", "abi3"]]

    run(sys.executable, "-m", "venv", "fresh é")
    scripts = tmp_path / "fresh é/bin"
    run(scripts / "pip", "install", "--no-index", *Path("wheels").iterdir())
    assert run(scripts / "python", "-c", USE) == "{'fp32': 1.0}\n"
    assert next(scripts.parent.rglob("roofline/py.typed"))
    assert "989" in run(scripts / "roofline", "peaks", "--machine", "h100-sxm")
    run(scripts / "roofline-cc", "-O2", root / "examples/regions.c", "-o", "regions")
    assert "region" in run(scripts / "roofline", "run", "--preset", "quick", "--", "./regions")
    assert (scripts.parent / "share/bash-completion/completions/roofline").exists()

    # An nvcc that pip put beside the package serves where there is no other.
    nvcc = next(scripts.parent.glob("lib/*/site-packages")) / "nvidia/cu13/bin/nvcc"
    nvcc.parent.mkdir(parents=True)
    nvcc.write_text("#!/bin/sh\necho the nvcc of pip >&2; exit 1\n")
    nvcc.chmod(0o755)
    if can_hide() and not shutil.which("nvcc", path="/usr/bin"):
        hide = ["/usr/local/cuda", tmp_path / "pip"] if Path("/usr/local/cuda").exists() else []
        spec = [root / "examples/product.yaml", "--machine=h100-sxm"]
        command = [*UNSHARE, "sh", "-ec", MOUNTS, "sh", *hide, "--", scripts / "roofline"]
        done = subprocess.run(
            [*command, "analyze", *spec], env={"PATH": "/usr/bin"}, capture_output=True, text=True
        )
        assert done.returncode == 1 and "the nvcc of pip" in done.stderr

    # This Python may be in a folder that is closed to other users, and its scripts with it.
    with Stranger(root, build) as user:
        package = next(scripts.parent.glob("lib/*/site-packages/roofline"))
        program = shutil.copytree(package, user.top / "whéel 1") / "bin/roofline"
        assert "roofline/bundled/libhwloc" in run("ldd", program)
        user.check_main_job(program)
        check_the_clang_of_get_clang(user, program, scripts)
