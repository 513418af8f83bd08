"""A count of machine code is right within its stated error, or it is unknown."""

# ruff: noqa: F811
import os
from pathlib import Path

import pytest
from patching import is_known, known_in_a_few_runs, named, profile, shell  # noqa: F401


@pytest.mark.skipif(
    "ROOFLINE_ASAN_RUNTIME" in os.environ, reason="sanitized, it cannot copy 20 kernels in time"
)
def test_each_kernel_of_a_flat_profile_has_its_count_and_traffic(profile):
    kernels, size, rounds = 20, 8192, 15_000
    loop = f"for (int i = 0; i < {size}; ++i) a[i] = a[i] * 0.5 +"
    source = [f"double a[{size}];"]
    source += [f"void k{k:02}(void) {{ {loop} {k + 1}; }}" for k in range(kernels)]
    source += ["void (*volatile all[])(void) = {", *[f"k{k:02}," for k in range(kernels)], "};"]
    source += [
        f"int main() {{ for (int i = 0; i < {kernels * rounds}; ++i) all[i % {kernels}](); }}"
    ]
    Path("a.c").write_text("\n".join(source))
    shell("gcc -O2 a.c")

    def run():
        result = profile("./a.out", options=["--traffic", "fast"], compares=False)
        rows = [own for own in result["kernels"] if own["name"].startswith("k")]
        known = [own for own in rows if is_known(own, 2 * size * rounds)]
        assert [own["name"] for own in known if own["bytes"]["dram"] is None] == []
        return len(known) == kernels

    assert known_in_a_few_runs(run)


@pytest.mark.parametrize("passes", [300, 3000, 30_000])
def test_a_brief_kernel_is_right_or_has_no_count(profile, passes):
    Path("a.c").write_text(f"""double a[2048];
        int main() {{
          for (volatile int pass = 0; pass < {passes}; ++pass)
            for (int i = 0; i < 2048; ++i) a[i] = a[i] * 0.5 + 1;
        }}""")
    shell("gcc -O2 a.c")
    for _ in range(5):
        for kernel in profile("./a.out", compares=False)["kernels"]:
            if kernel["name"] == "main":
                is_known(kernel, 4096 * passes)


@pytest.mark.parametrize("passes", [500, 5000])
def test_the_work_of_brief_children_is_not_lost(profile, passes):
    Path("a.c").write_text(f"""#include <sys/wait.h>
        #include <unistd.h>
        double a[2048];
        __attribute__((noipa)) void damp(long passes) {{
          for (volatile long pass = 0; pass < passes; ++pass)
            for (int i = 0; i < 2048; ++i) a[i] = a[i] * 0.5 + 1;
        }}
        int main() {{
          damp(250000);
          for (int child = 0; child < 250000 / {passes}; ++child, wait(0))
            if (fork() == 0) damp({passes}), _exit(0);
        }}""")
    shell("gcc -O2 a.c")
    is_known(named(profile("./a.out", compares=False), "damp"), 4096 * 500_000)
