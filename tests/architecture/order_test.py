"""Each folder may include and link only itself, the folders before it, and its own libraries."""

import re
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ORDER = ["roofline", "microbench", "features", "targets", "api", "cli"]

# How an include or a link line names an outside library, and where that may stand.
HOMES = {
    r"^llvm|^LLVM": "features/ir",
    r"hwloc": "microbench",
    r"^xbyak": "targets/x86",
    r"^Zydis|ZYDIS|^elfutils|^gelf|libdw": "features/x86 features/CMakeLists.txt",
    r"^CLI": "cli",
    r"^benchmark": "cli api/include",
    r"^nanobind": "api/python",
    r"^yaml-cpp|ROOFLINE_YAML": "roofline",
    r"^Eigen": "roofline",
}


def uses(root):
    """Yields each file with a name that it includes or links, and the folder that owns the name."""
    lists = [path for folder in ORDER for path in (root / folder).rglob("CMakeLists.txt")]
    owners = {
        target: path.parent.relative_to(root)
        for path in lists
        for target in re.findall(r"add_library\(\s*(\S+)", path.read_text())
    }
    for path in lists:
        for line in re.findall(r"target_link_libraries\(([^)]*)\)", path.read_text()):
            for name in line.split()[1:]:
                yield path.relative_to(root), name, owners.get(name)
    for path in (path for folder in ORDER for path in (root / folder).rglob("*.[ch]pp")):
        for mark, name in re.findall(r'#\s*include\s*([<"])([^>"]+)', path.read_text()):
            if mark == "<" and (root / "api/include" / name).exists():
                name = f"api/include/{name}"
            own = mark == '"' or name.split("/")[0] in ORDER
            yield path.relative_to(root), name, Path(name).parent if own else None


def is_allowed(user, name, owner):
    if owner is None:
        homes = [home for pattern, home in HOMES.items() if re.search(pattern, name)]
        reads_clock = name == "chrono" and user.parts[0] == "roofline"
        return not reads_clock and all(
            any(map(user.is_relative_to, home.split())) for home in homes
        )
    if not owner.parts or owner.parts[0] not in ORDER:
        return False
    if user.parts[0] == owner.parts[0] == "targets":
        return user.is_relative_to(owner) or user.parts[1] == owner.parts[1]
    if user.is_relative_to("features/runtime"):
        return owner == Path("features/runtime")
    return ORDER.index(owner.parts[0]) <= ORDER.index(user.parts[0])


def violations(root):
    return [
        f"{user}: {name}" for user, name, owner in uses(root) if not is_allowed(user, name, owner)
    ]


class OrderTest(unittest.TestCase):
    def test_the_tree_keeps_the_order(self):
        self.assertGreater(len(list(uses(ROOT))), 500)
        self.assertEqual(violations(ROOT), [])

    def test_each_kind_of_violation_is_found(self):
        files = {
            "roofline/a.cpp": '#include "api/b.hpp"\n#include <chrono>\n#include <vector>',
            "roofline/CMakeLists.txt": "target_link_libraries(model PUBLIC the_api fmt::fmt)",
            "api/CMakeLists.txt": "add_library(the_api STATIC b.cpp)",
            "api/b.cpp": '#include <llvm/IR/Module.h>\n#include "roofline/a.hpp"',
            "targets/x86/c.cpp": '#include "targets/cuda/d.hpp"\n#include "../../cli/e.hpp"',
            "targets/x86/f.cpp": '#include "targets/g.hpp"',
            "targets/g.hpp": '#include "targets/x86/h.hpp"',
        }
        with tempfile.TemporaryDirectory() as folder:
            for name, text in files.items():
                (Path(folder) / name).parent.mkdir(parents=True, exist_ok=True)
                (Path(folder) / name).write_text(text)
            self.assertCountEqual(
                violations(Path(folder)),
                [
                    "roofline/a.cpp: api/b.hpp",
                    "roofline/a.cpp: chrono",
                    "roofline/CMakeLists.txt: the_api",
                    "api/b.cpp: llvm/IR/Module.h",
                    "targets/x86/c.cpp: targets/cuda/d.hpp",
                    "targets/x86/c.cpp: ../../cli/e.hpp",
                    "targets/g.hpp: targets/x86/h.hpp",
                ],
            )


if __name__ == "__main__":
    unittest.main()
