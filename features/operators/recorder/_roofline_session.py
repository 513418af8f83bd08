"""One session of torch.profiler, which also records what that leaves out.

The profiler sees neither Inductor's C++ kernels nor the shapes in a list of over 30 tensors.
During a session, wrappers put an event with those around each such call.
"""

import contextlib
import functools
import json
import os
import re
import sys
import time
import types
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

_frames = torch._C._dynamo.eval_frame
_Event = torch._C._profiler._RecordFunctionFast
_KERNEL = re.compile(
    r"^(cpp_\w+) = async_compile\.cpp_pybinding\(.*?\bkernel\((.*?)\)", re.M | re.S
)
_ROLES = {"in": 1, "out": 2, "in_out": 3}
_LONGEST_LIST = 30


def hide_from_dynamo(code: types.CodeType) -> None:
    """So that torch.compile never takes a function of ours for one of the program's."""
    if hasattr(_frames, "set_code_exec_strategy"):
        actions = _frames._FrameAction
        _frames.set_code_exec_strategy(
            code, _frames._FrameExecStrategy(actions.SKIP, actions.DEFAULT)
        )
    else:
        _frames.skip_code(code)


def is_inside_compiled_code() -> bool:
    callback = _frames.set_eval_frame(None)
    _frames.set_eval_frame(callback)
    return callback is not None


hide_from_dynamo(is_inside_compiled_code.__code__)


def _recorded_kernel(name: str, parameters: str, kernel: Callable[..., Any]) -> Callable[..., Any]:
    """After the buffers, its event says of each whether it is read, written, or both."""
    roles = [_ROLES[role] for role in re.findall(r"\*\s*(in_out|in|out)_ptr\d+", parameters)]

    def record(*arguments: Any) -> Any:
        with _Event(name, [*arguments[: len(roles)], *roles]):
            return kernel(*arguments)

    hide_from_dynamo(record.__code__)
    return record


def _as_one_tensor(argument: Any) -> Any:
    """A list of tensors becomes one with as many elements, and no data."""
    if isinstance(argument, list | tuple) and argument and isinstance(argument[0], torch.Tensor):
        return _meta_tensor(sum(map(torch.Tensor.numel, argument)), argument[0].dtype)
    return None


@functools.lru_cache(maxsize=256)
def _meta_tensor(elements: int, dtype: Any) -> Any:
    return torch.empty(elements, dtype=dtype, device="meta")


def _recorded_list_operator(name: str, operator: Callable[..., Any]) -> Callable[..., Any]:
    def record(*arguments: Any, **options: Any) -> Any:
        first = arguments[0] if arguments else None
        if not isinstance(first, list | tuple) or len(first) <= _LONGEST_LIST:
            return operator(*arguments, **options)
        with _Event("aten::" + name, [_as_one_tensor(own) for own in arguments]):
            return operator(*arguments, **options)

    return record


class _ListOperators:
    """Wraps them while an optimizer steps, unless it is compiled: it would be compiled again."""

    def __init__(self) -> None:
        self.is_wanted = False
        starts = ("_foreach_", "_fused_ada", "_fused_sgd")
        self._names = [name for name in dir(torch) if name.startswith(starts)]
        self._originals: dict[str, Any] = {}
        hide_from_dynamo(self.before_optimizer.__code__)
        hide_from_dynamo(self.after_optimizer.__code__)
        register_optimizer_step_pre_hook(self.before_optimizer)
        register_optimizer_step_post_hook(self.after_optimizer)

    def before_optimizer(self, *_: Any) -> None:
        if torch.compiler.is_compiling() or not self.is_wanted or is_inside_compiled_code():
            return
        for name in self._names:
            operator = self._originals.setdefault(name, getattr(torch, name))
            setattr(torch, name, _recorded_list_operator(name, operator))

    def after_optimizer(self, *_: Any) -> None:
        while not torch.compiler.is_compiling() and self._originals:
            setattr(torch, *self._originals.popitem())


_list_operators = _ListOperators()


class Session:
    """It records from `start` to `stop`, on the thread that calls those."""

    def __init__(self, with_modules: bool = False, is_counted: bool = False) -> None:
        self.is_counted = is_counted  # Whether roofline counts the machine code meanwhile.
        self.whole_steps = 0
        self._began_at = 0.0
        self._cpu_use: dict[str, tuple[int, int]] = {}
        self._profiler = torch.profiler.profile(record_shapes=True, with_stack=with_modules)
        self._step: Any = None
        self._replaced: list[tuple[Any, str, Any]] = []
        self._modules: set[Any] = set()

    def start(self, with_step: bool = True) -> None:
        self._wrap_kernels()
        _list_operators.is_wanted = True
        _wait_for_gpu()
        # Kineto would announce itself on standard error. It reads this when it first starts.
        is_quieted = "KINETO_LOG_LEVEL" not in os.environ
        os.environ.setdefault("KINETO_LOG_LEVEL", "6")
        try:
            with _no_warnings():
                self._profiler.start()
        finally:
            if is_quieted:
                del os.environ["KINETO_LOG_LEVEL"]
        self._cpu_use = _cpu_use_by_thread()
        if with_step:
            self.begin_step()
        self._began_at = time.monotonic()

    def follow_compilation(self) -> None:
        """Also records the kernels that are compiled during the session."""
        if "torch._dynamo" not in sys.modules:
            return
        from torch._inductor.output_code import CompiledFxGraph

        call = CompiledFxGraph.__call__

        def wrap_and_call(*arguments: Any) -> Any:
            self._wrap_kernels()
            return call(*arguments)

        hide_from_dynamo(wrap_and_call.__code__)
        self._replace(CompiledFxGraph, "__call__", wrap_and_call)

    def step(self) -> None:
        self._step.__exit__(None, None, None)
        self.whole_steps += 1
        self.begin_step()

    def stop(self) -> None:
        """What came after the last `step` is left out, unless there was none."""
        _list_operators.is_wanted = False
        _list_operators.after_optimizer()
        while self._replaced:
            setattr(*self._replaced.pop())
        if self._step is not None:
            self._step.__exit__(None, None, None)
        _wait_for_gpu()
        facts: dict[str, float] = {"steps": self.whole_steps, "threads": torch.get_num_threads()}
        facts["cpu_seconds"] = facts["cpu_wait_seconds"] = 0
        for thread, (ran, waited) in _cpu_use_by_thread().items():
            ran_before, waited_before = self._cpu_use.get(thread, (0, 0))
            facts["cpu_seconds"] += (ran - ran_before) / 1e9
            facts["cpu_wait_seconds"] += (waited - waited_before) / 1e9
        if self.is_counted:
            facts["began_at"] = self._began_at
        if os.environ.get("RANK", "").isdecimal():
            facts["rank"] = int(os.environ["RANK"])
        self._profiler.add_metadata_json("roofline", json.dumps(facts))
        with _no_warnings():
            self._profiler.stop()

    def save(self, path: Path) -> None:
        self._profiler.export_chrome_trace(str(path))

    def begin_step(self) -> None:
        self._step = _Event(f"ProfilerStep#{self.whole_steps}")
        self._step.__enter__()

    def _replace(self, owner: Any, name: str, wrapper: Any) -> None:
        self._replaced.append((owner, name, getattr(owner, name)))
        setattr(owner, name, wrapper)

    def _wrap_kernels(self) -> None:
        cache = getattr(sys.modules.get("torch._inductor.codecache"), "PyCodeCache", None)
        for module in set(getattr(cache, "modules", ())) - self._modules:
            self._modules.add(module)
            path = Path(module.__file__)
            if any(name.startswith("cpp_") for name in vars(module)) and path.exists():
                for name, parameters in _KERNEL.findall(path.read_text()):
                    self._replace(
                        module, name, _recorded_kernel(name, parameters, getattr(module, name))
                    )


@contextlib.contextmanager
def _no_warnings() -> Iterator[None]:
    """`catch_warnings` would make Python forget which of the program's warnings it has shown."""
    filters: Any = warnings.filters
    ignore = ("ignore", None, Warning, None, 0)
    filters.insert(0, ignore)
    try:
        yield
    finally:
        if ignore in filters:
            filters.remove(ignore)


def _cpu_use_by_thread() -> dict[str, tuple[int, int]]:
    """The nanoseconds for which each thread has had a CPU, and has waited for one."""
    use = {}
    for thread in Path("/proc/self/task").glob("*"):
        with contextlib.suppress(OSError):  # The thread has ended.
            ran, waited, _ = map(int, (thread / "schedstat").read_bytes().split())
            use[thread.name] = ran, waited
    return use


def _wait_for_gpu() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
