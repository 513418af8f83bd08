"""Hands a kernel to the library, and reads the result."""

import functools
import json
import math
import operator
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from . import _core, _display
from ._dtypes import element_name
from ._errors import InvalidArgument, NotMeasured
from ._hooks import warn
from ._machines import Path, machine_for, path_bytes


class Call(NamedTuple):
    """One call of a kernel. What is unknown is None."""

    name: str
    sizes: dict[str, int]
    ops: dict[str, float] | None
    bytes: dict[str, float]
    footprint: float | None
    seconds: float | None
    min_seconds: float | None
    efficiency: float | None
    bound: str | None
    at_least: bool
    explained: bool | None
    ops_per_second: float | None
    intensity: float | None
    intensity_level: str | None
    limiter: dict[str, Any] | None = None
    expected_seconds: float | None = None
    origin: str | None = None
    note: str | None = None


class Analysis:
    """A `Call` for each point of a sweep. `json` is the text of its result file."""

    def __init__(self, text: str) -> None:
        self.json = text

    @functools.cached_property
    def _document(self) -> Any:
        return json.loads(self.json)

    @property
    def partial(self) -> str | None:
        """Why a sweep stopped early."""
        reason: str | None = self._document["partial_reason"]
        return reason

    def __len__(self) -> int:
        return len(self._document["kernels"])

    def __getitem__(self, index: int) -> Call:
        kernel = {"sizes": {}, "limiter": None, **self._document["kernels"][operator.index(index)]}
        kernel["bytes"] = dict(kernel["bytes"])
        kernel["footprint"] = kernel["bytes"].pop("footprint", None)
        kernel["expected_seconds"] = (kernel.get("expected") or {}).get("seconds")
        kernel["origin"] = kernel.get("origins", {}).get("ops")
        kernel["note"] = kernel.get("unknown_because") or kernel.get("traffic_note")
        return Call(*(kernel[field] for field in Call._fields))

    def __iter__(self) -> Iterator[Call]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return "\n".join(map(_display.describe, self)) or "<no calls>"

    def _repr_svg_(self) -> str:
        return _display.chart_of(self.json)


def _bytes_of(array: Any) -> object:
    """Its elements in C order, as a buffer."""
    if type(array.dtype).__module__.startswith("torch"):
        import sys

        torch = sys.modules["torch"]
        try:
            copy = torch.empty(array.shape, dtype=array.dtype, device="cpu").copy_(array.detach())
        except (RuntimeError, NotImplementedError) as error:
            raise InvalidArgument(f"a tensor's elements cannot be read: {error}") from None
        return copy.reshape(-1).view(torch.uint8).numpy()
    import numpy

    native = numpy.ascontiguousarray(array, array.dtype.newbyteorder("="))
    return native.reshape(-1).view(numpy.uint8)


def _size_of(array: Any) -> int:
    return int(math.prod(array.shape) * array.dtype.itemsize)


def _define(name: object, value: Any) -> str:
    if not isinstance(name, str):
        raise InvalidArgument(f"the name of a define must be text, not {name!r}")
    value = value.item() if hasattr(value, "item") else value
    return name if value is None else f"{name}={int(value) if isinstance(value, bool) else value}"


def _argument(given: Any, number: int, arrays: list[tuple[str, Any]]) -> object:
    if isinstance(given, Mapping):
        return given
    if not hasattr(given, "dtype") or not hasattr(given, "shape"):
        raise InvalidArgument(
            f"argument {number} has no dtype; give an array, a scalar such as numpy.int32(8), or "
            "a mapping such as {'name': 'n', 'type': 'int32', 'value': 8}"
        )
    entry = {"name": f"argument {number}", "type": element_name(given.dtype)}
    if len(given.shape) == 0:
        return {**entry, "value": given.item()}
    arrays.append((entry["name"], given))
    return {**entry, "shape": list(given.shape)}


def _plain(value: Any) -> object:
    """For the things in a spec that JSON lacks."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist") and not isinstance(value, type):
        return value.tolist()
    return element_name(value)


def _spec_text(spec: Mapping[str, Any], arrays: list[tuple[str, Any]]) -> str:
    document = dict(spec)
    if isinstance(arguments := spec.get("args"), Sequence) and not isinstance(arguments, str):
        document["args"] = [_argument(own, i + 1, arrays) for i, own in enumerate(arguments)]
    try:
        return json.dumps(document, default=_plain, allow_nan=False, ensure_ascii=False)
    except (TypeError, ValueError) as error:
        raise InvalidArgument(f"the spec holds what a file could not: {error}") from None


def _count(value: int | None, what: str) -> int:
    if value is not None and not (hasattr(value, "__index__") and 1 <= value < 2**31):
        raise InvalidArgument(f"{what} must be a whole number from 1 up, not {value!r}")
    return int(value or 0)


def analyze(
    spec: Mapping[str, Any] | Path,
    *,
    code: str | bytes | None = None,
    defines: Mapping[str, object] | None = None,
    dynamic: bool = False,
    count_only: bool = False,
    traffic: Literal["off", "fast", "exact"] = "fast",
    threads: int | None = None,
    warmup_calls: int | None = None,
    time_limit: float = 60,
    machine: Path | None = None,
    device: int | None = None,
) -> Analysis:
    """Counts, times and places a kernel. A static one is analysed once, and then looked up.

    `spec` is a kernel spec or its file. Its `args` may also be NumPy or PyTorch arrays and scalars.
    `code` stands in for the file that it names as its `source`. A define whose value is None has
    none. Tag a kernel `dynamic` if its work depends on its data.
    """
    if not isinstance(code, str | bytes | None) or code in ("", b""):
        raise InvalidArgument(f"code must be the text of a source file, not {code!r}")
    if not isinstance(defines, Mapping | None):
        raise InvalidArgument(f"defines must be a mapping such as {{'TILE': 8}}, not {defines!r}")
    if not isinstance(time_limit, int | float) or not time_limit > 0:
        raise InvalidArgument(f"time_limit must be a number of seconds, not {time_limit!r}")
    arrays: list[tuple[str, Any]] = []
    text = _spec_text(spec, arrays) if isinstance(spec, Mapping) else ""

    def ask(cached_only: bool) -> _core.Analysis:
        return machine_for(None, machine, device).analyze(
            text,
            b"" if isinstance(spec, Mapping) else path_bytes(spec, "a spec that is no mapping"),
            code.encode() if isinstance(code, str) else code or b"",
            sorted(_define(name, value) for name, value in (defines or {}).items()),
            [(name, _size_of(own) if cached_only else _bytes_of(own)) for name, own in arrays],
            bool(dynamic),
            bool(count_only),
            str(traffic),
            _count(threads, "threads"),
            _count(warmup_calls, "warmup_calls"),
            time_limit,
            cached_only,
        )

    # A hit must not pay for copying arrays, which may be on a GPU.
    analysis = None
    if not dynamic:
        with suppress(NotMeasured):
            analysis = ask(cached_only=True)
    analysis = analysis or ask(cached_only=False)
    if analysis.partial:
        warn(f"the sweep stopped early: {analysis.partial}")
    return Analysis(analysis.json)
