"""`_conda.py PREFIX CACHE SPEC...` installs packages of conda-forge, with neither conda nor root.

`roofline-get-clang` and `scripts/wheel` run it as a script, in a Python that has `CLIENT`.
"""

import asyncio
import os
import sys
from pathlib import Path

# Its interface still changes between minor versions.
CLIENT = "py-rattler==0.30.*"


async def install(prefix: Path, cache: Path, specs: list[str]) -> None:
    """Leaves in `prefix` just those packages and what they need."""
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        specs,
        # Some builds of libxml2 load ICU, which would add 35 MB to the wheel.
        constraints=["icu<0"],
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    status = 1
    try:
        asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
        status = 0
    except Exception as error:  # The client's errors have no common base.
        print(f"cannot install from conda-forge: {error}", file=sys.stderr)
    finally:
        # The client's threads outlive the call, and abort an interpreter that shuts down.
        os._exit(status)
