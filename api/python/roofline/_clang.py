"""`roofline-get-clang`: installs the clang that the compiler plugin was built for."""

import argparse
import os
import subprocess
import sys
import tempfile
from fnmatch import fnmatch
from importlib.metadata import distributions
from pathlib import Path

from . import _conda

VERSION_FILE = Path(__file__).parent / "lib/roofline/clang-version"


def prefix_for(version: int) -> Path:
    """host/toolchain/llvm_tools.cpp looks there."""
    data = Path(os.environ.get("XDG_DATA_HOME", ""))
    return (
        data if data.is_absolute() else Path.home() / ".local/share"
    ) / f"roofline/clang-{version}"


def packages_for(version: int) -> list[str]:
    tools = ["clang", "clangxx", "lld", "llvm-tools"]
    # Programs link the C library of the sysroot, which must be no newer than the machine's.
    glibc = (os.confstr("CS_GNU_LIBC_VERSION") or "").removeprefix("glibc ")
    sysroot = f"sysroot_linux-64<={glibc}"
    return [*(f"{tool}={version}" for tool in tools), "llvm-openmp", sysroot]


def has_client() -> bool:
    name, _, versions = _conda.CLIENT.partition("==")
    return any(fnmatch(own.version, versions) for own in distributions(name=name))


def install(prefix: Path, packages: list[str]) -> None:
    prefix.mkdir(parents=True, exist_ok=True)
    # On the prefix's file system, so that the packages' files are linked and not copied.
    with tempfile.TemporaryDirectory(prefix="download-", dir=prefix.parent) as download:
        environment = dict(os.environ)
        if not has_client():
            client = environment["PYTHONPATH"] = f"{download}/client"
            pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
            if subprocess.call([*pip, "install", "--no-user", "--target", client, _conda.CLIENT]):
                sys.exit(f"roofline-get-clang: pip failed; install '{_conda.CLIENT}' and try again")
        command = [sys.executable, _conda.__file__, str(prefix), f"{download}/packages", *packages]
        if subprocess.call(command, env=environment):
            sys.exit("roofline-get-clang: clang is not installed")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="roofline-get-clang",
        description="Installs the clang that roofline compiles with, from conda-forge into your "
        "home folder. It needs no root, and changes no setting. To undo it, delete the folder "
        "that it names.",
    )
    parser.parse_args()
    version = int(VERSION_FILE.read_text())
    if version == 0:
        sys.exit("roofline-get-clang: this roofline was built without LLVM, and can use no clang")
    prefix = prefix_for(version)
    # roofline uses only a prefix with this mark, and so none that was left half done.
    mark = prefix.with_suffix(".complete")
    if mark.exists() and (prefix / "bin/clang").exists():
        print(f"clang {version} is already in {prefix}", file=sys.stderr)
        return
    print(f"installing clang {version} from conda-forge into {prefix}", file=sys.stderr)
    try:
        mark.unlink(missing_ok=True)
        install(prefix, packages_for(version))
        mark.touch()
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        sys.exit(f"roofline-get-clang: cannot install clang {version} into {prefix}: {error}")
    print("done; `roofline doctor` tries it", file=sys.stderr)
