"""Places the operators of a PyTorch model.

>>> with roofline.torch.profile() as p:
...     model(batch)
>>> print(p)                  # The report. In a notebook, `p` is a chart.
>>> p.save("model.html")
"""

import json
import os
import runpy
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import Any

from ._command import PROGRAM
from ._errors import Error, InvalidArgument, RooflineWarning

__all__ = ["Profile", "add_formula", "profile"]

_formulas: dict[str, dict[str, Any]] = {}


def _run(*arguments: str | Path, text: str = "") -> str:
    command = [PROGRAM, *map(str, arguments)]
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=False)
    if done.returncode != 0:
        lines = done.stderr.strip().splitlines() or [f"it ended with status {done.returncode}"]
        cause = lines[-1].removeprefix("roofline: ")
        raise (InvalidArgument if done.returncode == 2 else Error)(cause)
    return done.stdout


def _write_formulas(path: Path, formulas: dict[str, dict[str, Any]]) -> Path:
    path.write_text(
        json.dumps({"operators": list(formulas.values())}, ensure_ascii=False), encoding="utf-8"
    )
    return path


def add_formula(
    name: str,
    *,
    ops: str | float,
    bytes_written: str | float,
    inputs: Sequence[Sequence[str] | str | None] = (),
    bytes_read: str | float | None = None,
    unit: str | None = None,
    dtype: str | None = None,
) -> None:
    """Gives an operator a formula, for `profile()` and for `roofline run`.

    >>> add_formula("mylib::linear", inputs=[["*m", "k"], ["n", "k"]], unit="matrix",
    ...             ops="2 * m * n * k", bytes_written="m * n * itemsize")
    """
    formula = {"name": name, "inputs": inputs, "ops": ops, "unit": unit, "dtype": dtype}
    formula |= {"bytes_read": bytes_read, "bytes_written": bytes_written}
    with tempfile.TemporaryDirectory() as folder:
        # The program reads the formulas before the trace, so a fault in this one shows at once.
        path = _write_formulas(Path(folder) / "formula", {name: formula})
        try:
            _run("import", "/dev/stdin", "--operators", path, text='{"traceEvents": []}')
        except Error as error:
            if str(path) in str(error):
                raise InvalidArgument(f"{name}: {str(error).split(f'{path}:1: ')[-1]}") from None
    _formulas[name] = formula
    run_folder = os.environ.get("ROOFLINE_TORCH_FOLDER")
    if run_folder and Path(run_folder).is_dir():
        _write_formulas(Path(run_folder) / f"{os.getpid()}.formulas", _formulas)


class Profile:
    """What `profile()` returns. It has a result once its block has ended."""

    def __init__(
        self,
        machine: str | os.PathLike[str] | None,
        operators: str | os.PathLike[str] | None,
        modules: bool,
    ) -> None:
        self._options = [] if machine is None else [f"--machine={os.fspath(machine)}"]
        self._options += [] if operators is None else [f"--operators={os.fspath(operators)}"]
        self._modules = modules
        self._session: Any = None
        self._text: str | None = None

    def __enter__(self) -> "Profile":
        import torch

        # The recorder of `roofline run` gives way.
        if (
            torch.autograd.profiler._is_profiler_enabled
            and "_roofline_boundaries" not in sys.modules
        ):
            raise Error("torch.profiler is running already; `roofline import` reads its trace")
        parts = Path(PROGRAM).resolve().parents[1] / "lib" / "roofline"
        startup = runpy.run_path(str(parts / "recorder" / "_roofline_startup.py"))
        recorder = startup["load"]("_roofline_session")
        self._session = recorder.Session(self._modules)
        self._session.follow_compilation()
        self._session.start()
        return self

    def step(self) -> None:
        """Ends a step. With no call of this, the whole block is one."""
        if self._session is None:
            raise Error("step() belongs inside `with roofline.torch.profile()`")
        self._session.step()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        if self._session.whole_steps == 0:
            self.step()
        session, self._session = self._session, None
        session.stop()
        if kind is not None:
            return
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "trace.json"
            session.save(path)
            formulas = _write_formulas(Path(folder) / "formulas", _formulas)
            text = _run("import", path, "--format=json", f"--operators={formulas}", *self._options)
        self._text = text.replace(json.dumps(str(path))[1:-1], "roofline.torch.profile()")
        for warning in self.result["warnings"]:
            warnings.warn(warning, RooflineWarning, stacklevel=2)

    @property
    def result(self) -> dict[str, Any]:
        """As in a saved result."""
        result: dict[str, Any] = json.loads(self._saved())
        return result

    def save(self, path: str | os.PathLike[str]) -> None:
        """In the format of its extension: json, html, svg, md or csv."""
        _run("report", "/dev/stdin", f"--output={os.fspath(path)}", text=self._saved())

    def report(self, by: str = "shapes", verbose: bool = False) -> str:
        """As text, with a row for each set of shapes, operator, module or scope."""
        options = [f"--by={by}", *(["--verbose"] if verbose else [])]
        return _run("report", "/dev/stdin", *options, text=self._saved())

    def __str__(self) -> str:
        return self.report() if self._text is not None else repr(self)

    def _repr_svg_(self) -> str | None:
        return self._text and _run("report", "/dev/stdin", "--format=svg", text=self._text)

    def _saved(self) -> str:
        if self._text is None:
            raise Error("a profile has its result once its `with` block has ended with no error")
        return self._text


def profile(
    machine: str | os.PathLike[str] | None = None,
    operators: str | os.PathLike[str] | None = None,
    modules: bool = False,
) -> Profile:
    """Records the operators of a `with` block.

    `machine` and `operators` are as `--machine` and `--operators`. `modules` also records which
    module ran each operator, which makes Python slower.
    """
    return Profile(machine, operators, modules)
