"""Each folder may include and link only itself, the folders before it, and its own libraries.

Within one, no subfolder may include another that leads back to it.
"""

import graphlib
import re
import tempfile
import unittest
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ORDER = [
    "roofline",
    "system",
    "microbench",
    "features",
    "backend",
    "host",
    "targets",
    "analysis",
    "worker",
    "api",
    "cli",
]
MOST_MODULES = 24

# How an include or a link line names an outside library, and where that may stand.
HOMES = {
    r"^llvm|^LLVM": "features/ir",
    r"hwloc": "microbench",
    r"^xbyak": "targets/x86",
    r"^Zydis|ZYDIS|^elfutils|^gelf|libdw": "features/machine_code features/CMakeLists.txt backend",
    r"^CLI": "cli targets/cuda/self_check targets/cuda/CMakeLists.txt",
    r"^benchmark": "targets/x86/microbench targets/x86/CMakeLists.txt api/include",
    r"^Python": "api/python",
    r"^yaml-cpp|ROOFLINE_YAML": "roofline",
    r"^Eigen": "roofline",
    r"utf8proc": "roofline/text roofline/CMakeLists.txt",
}


def uses(root):
    """Yields each file with a name that it includes or links, and the folder that owns the name."""
    lists = [path for folder in ORDER for path in (root / folder).rglob("CMakeLists.txt")]
    owners = {}
    links = []
    for path in lists:
        text = path.read_text()
        names = re.findall(r"add_library\(\s*(\S+)", text)
        names += [f"roofline_{name}" for name in re.findall(r"add_folder_library\((\w+)", text)]
        owners |= dict.fromkeys(names, path.parent.relative_to(root))
        for line in re.findall(r"(?:target_link_libraries\(\S+|\sUSES)([^)]*)\)", text):
            links += [(path.relative_to(root), name) for name in line.split()]
    for path, name in links:
        yield path, name, owners.get(name)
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
    # The worker answers the library, in the terms of its public header.
    if owner.is_relative_to("api/include") and user.parts[0] == "worker":
        return True
    if user.is_relative_to("features/runtime"):
        return owner == Path("features/runtime")
    return ORDER.index(owner.parts[0]) <= ORDER.index(user.parts[0])


def violations(root):
    return [
        f"{user}: {name}" for user, name, owner in uses(root) if not is_allowed(user, name, owner)
    ]


def cycle_of_folders(root):
    """The first that is found, or None."""
    graph = {}
    for user, name, owner in uses(root):
        if owner and name.endswith("pp") and owner != user.parent:
            graph.setdefault(str(user.parent), set()).add(str(owner))
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def write_tree(folder, files):
    for name, text in files.items():
        (Path(folder) / name).parent.mkdir(parents=True, exist_ok=True)
        (Path(folder) / name).write_text(text)
    return Path(folder)


class OrderTest(unittest.TestCase):
    def test_the_tree_keeps_the_order(self):
        self.assertGreater(len(list(uses(ROOT))), 500)
        self.assertEqual(violations(ROOT), [])

    def test_no_subfolders_include_each_other(self):
        self.assertIsNone(cycle_of_folders(ROOT))
        files = {"cli/a/b.cpp": '#include "cli/c.hpp"', "cli/c.hpp": '#include "cli/a/b.hpp"'}
        with tempfile.TemporaryDirectory() as folder:
            self.assertEqual(set(cycle_of_folders(write_tree(folder, files))), {"cli", "cli/a"})

    def test_no_folder_has_outgrown_its_listing(self):
        modules = {path.with_suffix("") for top in ORDER for path in (ROOT / top).rglob("*.[ch]pp")}
        sizes = Counter(str(path.parent.relative_to(ROOT)) for path in modules)
        self.assertEqual([name for name, size in sizes.items() if size > MOST_MODULES], [])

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
            self.assertCountEqual(
                violations(write_tree(folder, files)),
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
