"""Each kind of installation does the main job for an ordinary user, who cannot see the checkout."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.stranger import Stranger, can_hide

needs_to_hide = pytest.mark.skipif(not can_hide(), reason="there are no mount namespaces here")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pack(build, generator, pattern):
    run("cpack", "--config", build / "CPackConfig.cmake", "-G", generator, "-B", ".", umask=0o077)
    (package,) = Path().glob(pattern)
    return package


@pytest.fixture(scope="module")
def user(root, build):
    with Stranger(root, build) as stranger:
        yield stranger


@pytest.fixture(scope="module")
def prefix(build, user):
    run("cmake", "--install", build, "--prefix", user.top / "first", umask=0o022)
    return (user.top / "first").rename(user.top / "opt, déjà vu")


@pytest.fixture(scope="module")
def clang(build):
    """The one that it was built for, and its version."""
    path = Path(re.search("InstalledDir: (.*)", run(build / "bin/roofline-cc", "--version"))[1])
    return path / "clang", run(path / "clang", "-dumpversion").split(".")[0]


def test_a_prefix_that_was_moved(user, prefix):
    user.check_main_job(prefix / "bin/roofline")
    user.run(prefix / "bin/roofline", "analyze", prefix / "share/doc/roofline/examples/saxpy.yaml",
             "--static", "--preset=quick")  # fmt: skip


def test_it_has_every_part_and_names_nothing_outside(prefix, build):
    for part in (build / "lib/roofline").iterdir():
        assert part.is_dir() or (prefix / "lib/roofline" / part.name).exists()
    for path in prefix.rglob("*"):
        assert path.resolve().is_relative_to(prefix)
        assert path.stat().st_mode & 0o004, f"others cannot read {path}"
        if path.is_file() and path.read_bytes().startswith(b"\x7fELF"):
            assert str(build) not in run("readelf", "--dynamic", path).replace(str(path), "")
    for script in ["bash-completion/completions/roofline", "zsh/site-functions/_roofline",
                   "fish/vendor_completions.d/roofline.fish"]:  # fmt: skip
        assert "__complete" in (prefix / "share" / script).read_text()


def test_the_tarball_needs_only_the_c_and_cxx_libraries(user, build):
    run("tar", "-C", user.top, "-xf", pack(build, "TGZ", "roofline-*-linux-x86_64.tar.gz"))
    home = next(user.top.glob("roofline-*")).rename(user.top / "tär ball")
    for path in [
        home / "bin/roofline",
        home / "lib/libroofline.so",
        *home.glob("lib/*/roofline-*"),
    ]:
        for name, found in re.findall(r"(\S+) => (.*)", run("ldd", path)):
            assert found.startswith(str(home)) or re.match(r"lib(c|m|gcc_s|stdc\+\+)\.", name)
    assert any(home.glob("lib/roofline/bundled/libhwloc.so*"))
    user.check_main_job(home / "bin/roofline")


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="there is no dpkg-dev")
def test_the_deb_names_what_it_needs(user, build, clang):
    package = pack(build, "DEB", "roofline_*_amd64.deb")
    depends = {each.split()[0] for each in run("dpkg-deb", "-f", package, "Depends").split(",")}
    assert f"clang-{clang[1]}" in depends
    run("dpkg-deb", "-x", package, user.top / "deb")
    usr = user.top / "deb/usr"
    needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "--dynamic", usr / "bin/roofline"))
    owners = run("dpkg-query", "--search", *(f"*/{name}" for name in needed))
    assert set(re.findall(r"^(lib\S+):amd64", owners, re.MULTILINE)) <= depends
    assert 5 < len(depends) < 30
    assert not (usr / "lib/roofline/bundled").exists()
    assert (usr / "share/zsh/vendor-completions/_roofline").exists()
    assert "MIT" in (usr / "share/doc/roofline/copyright").read_text()
    user.check_main_job(usr / "bin/roofline")


@needs_to_hide
def test_it_finds_its_clang_elsewhere_or_says_what_to_install(user, prefix, clang):
    path, version = clang
    llvm = path.parents[1]
    if llvm != Path(f"/usr/lib/llvm-{version}"):
        pytest.skip("only Debian's LLVM has a folder to itself")
    program = prefix / "bin/roofline"
    moved, other = user.top / "llvm é", user.top / "other/bin"
    moved.mkdir()
    other.mkdir(parents=True)
    # Neither another version nor a wrapper under the right name will do.
    shutil.copy("/bin/false", other / "clang-18")
    shutil.copy("/bin/false", other / "ccache")
    (other / "clang").symlink_to("clang-18")
    (other / f"clang-{version}").symlink_to("ccache")
    (user.home / "a.c").touch()

    for there in [user.top / "empty", other.parent]:
        gone = {"mounts": {llvm: there}, "PATH": f"{other}:/usr/bin:/bin"}
        said = user.run(program, "analyze", "a.c", status=1, **gone).stderr
        assert f"needs clang {version}" in said
        assert f"apt-get install clang-{version}" in said
    assert re.search("BROKEN +C +.*apt-get", user.run(program, "doctor", status=1, **gone).stdout)
    error = user.result(program, "analyze", "a.c", status=1, **gone)["error"]
    assert error["kind"] == "no_compiler"
    assert f"apt-get install clang-{version}" in error["remedy"]
    assert "GNU ar" in user.run(prefix / "bin/roofline-llvm-ar", "--version", **gone).stdout

    # Debian's clang finds its headers by its own place, and its libraries by the system's path.
    elsewhere = {"mounts": {moved: llvm, llvm: other.parent}}
    elsewhere["PATH"] = f"{other}:{moved}/bin:/usr/bin:/bin"
    result = user.check_triad(program, "analyze", "triad.c", "--traffic=off", **elsewhere)
    assert result["program"]["compiler"] == str(moved / "bin/clang")


@needs_to_hide
def test_the_doctor_names_the_package_of_each_missing_tool(user, prefix, clang):
    path, version = clang
    if path.parents[1] != Path(f"/usr/lib/llvm-{version}"):
        pytest.skip("this is not Debian's LLVM")
    alone = user.top / "clang alone"
    alone.mkdir()
    shutil.copy(path, alone)
    mounts = {path.parent: alone, Path("/usr/include/c++"): user.top / "empty"}
    said = user.run(prefix / "bin/roofline", "doctor", mounts=mounts, CUDA_HOME="/nowhere").stdout
    for subject, package in [("Fortran", "flang-"), ("LTO", "lld-"), (r"C\+\+", r"libstdc\+\+-")]:
        assert re.search(rf"missing +{subject} .*apt-get install {package}\d+", said)


@pytest.mark.parametrize("part", ["roofline-worker", "configs"])
def test_the_doctor_sees_that_a_part_is_gone(user, prefix, part):
    path = prefix / "lib/roofline" / part
    away = path.rename(user.top / "away")
    try:
        said = user.run(prefix / "bin/roofline", "doctor", status=1).stdout
    finally:
        away.rename(path)
    assert re.match(f"BROKEN +installation +cannot read {re.escape(str(path))}.*again", said)


@pytest.mark.skipif(
    not shutil.which("ccache") or "CCACHE_DIR" not in os.environ,
    reason="without the ccache of scripts/test, a second build takes minutes",
)
def test_a_build_without_llvm_zydis_and_cuda(user, root, tmp_path):
    source = tmp_path / "source"
    shutil.copytree(root, source, ignore=shutil.ignore_patterns("build", "build-*", ".*", "tests"))
    # In a folder `build` of its own, ccache finds the objects of ours.
    cached = os.environ | {"CCACHE_BASEDIR": source, "CMAKE_CXX_COMPILER_LAUNCHER": "ccache"}
    for words in [
        ["--preset", "default", "-DROOFLINE_WITH_LLVM=OFF", "-DROOFLINE_WITH_ZYDIS=OFF"],
        ["--build", "--preset", "default"],
        ["--install", "build", "--prefix", user.top / "bare"],
    ]:
        run("cmake", *words, cwd=source, env=cached)
    assert not re.search("/usr/local/cuda|llvm-[0-9]", (source / "build/build.ninja").read_text())
    shutil.rmtree(source)

    program = user.top / "bare/bin/roofline"
    assert not re.search("LLVM|Zydis|cuda", run("ldd", program))
    user.check_peaks(program)
    examples = user.top / "bare/share/doc/roofline/examples"
    for words in [
        ["analyze", examples / "tour.c"],
        ["analyze", examples / "saxpy.yaml"],
        ["analyze", examples / "product.yaml", "--machine=h100-sxm"],
        ["cc", examples / "tour.c"],
    ]:
        said = user.run(program, *words, status=1, CUDA_HOME="/nowhere").stderr
        assert "built without LLVM" in said
    assert "built without Zydis" in user.run(program, "run", "--", "true").stderr
    said = user.run(program, "doctor", status=1).stdout
    for line in ["ok +x86 peaks", "BROKEN +C .*without LLVM", "missing +other bin.*without Zydis"]:
        assert re.search(line, said)
