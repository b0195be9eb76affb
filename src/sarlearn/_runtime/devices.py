"""Choosing the device, and running repeatably and quickly on it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch

from sarlearn.errors import SarlearnError

_STEPS_BEFORE_CAPTURE = 3

_GENERATORS = threading.RLock()
"""PyTorch's random generators belong to the process, so threads take turns with them."""


def choose_device(name: str | torch.device | None) -> torch.device:
    """The named device. By default a GPU that the installed PyTorch has code for, or else the CPU."""
    if name is None or name == "auto":
        names = ["cuda", *(f"cuda:{index}" for index in range(1, torch.cuda.device_count()))]
        return torch.device(next(filter(has_code_for, names), "cpu") if torch.cuda.is_available() else "cpu")
    gpus = torch.cuda.device_count()
    present = ["cpu", *(["cuda"] if gpus else []), *(f"cuda:{index}" for index in range(gpus))]
    if str(name) not in present:
        raise SarlearnError(f"There is no device {str(name)!r} here. Choose from auto, {', '.join(present)}.")
    if str(name) != "cpu" and not has_code_for(str(name)):
        raise SarlearnError(
            f"PyTorch {torch.__version__} has no code for {torch.cuda.get_device_name(name)}. Install a build for that "
            "GPU (see pytorch.org/get-started), or give --device cpu."
        )
    return torch.device(name)


@cache
def has_code_for(gpu: str) -> bool:
    """Running a kernel is the sure test, since the driver can compile for some GPUs that PyTorch does not list."""
    try:
        torch.ones(1, device=gpu).item()
    except RuntimeError as error:
        if "no kernel image" not in str(error):
            raise
        return False
    return True


def half_precision(device: torch.device, wanted: bool) -> AbstractContextManager[object]:
    """Compute in bfloat16, but only on hardware that has it: elsewhere it is slower."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and native, cache_enabled=False)


class _ProcessSettings:
    """PyTorch's process-wide settings. The first thread to enter sets them, and the last to leave puts them back."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.undo = ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self._apply()
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.undo.close()

    def _apply(self) -> None:
        self.undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        backends: Any = torch.backends
        cudnn, mkldnn = backends.cudnn, backends.mkldnn
        for name, value in (("enabled", True), ("benchmark", False), ("deterministic", True)):
            self._set(cudnn, name, value)
        # The general settings first: those that inherit from them are then left alone, and go on inheriting.
        for owner in (backends, cudnn, backends.cuda.matmul, mkldnn.conv, mkldnn.matmul):
            if owner.fp32_precision in ("tf32", "bf16"):
                self._set(owner, "fp32_precision", "none")
        if torch.cuda.is_available() and cudnn.conv.fp32_precision == "tf32":
            # The older flag sets the newer too. PyTorch's exporter refuses to run while the two disagree.
            cudnn.allow_tf32 = False
            self.undo.callback(setattr, cudnn, "allow_tf32", True)

    def _set(self, owner: object, name: str, value: object) -> None:
        if (old := getattr(owner, name)) != value:
            setattr(owner, name, value)
            self.undo.callback(setattr, owner, name, old)


_PROCESS_SETTINGS = _ProcessSettings()


@contextmanager
def exact_arithmetic() -> Iterator[None]:
    """Repeatable arithmetic in full float32, whatever autocast, default type or precision the caller has set."""
    with _PROCESS_SETTINGS, torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
        yield


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Exact arithmetic, with gradients on. It decorates the API's functions, which may be called in any mode."""
    with torch.inference_mode(False), torch.enable_grad(), exact_arithmetic():
        yield


@contextmanager
def seeded(device: torch.device, *keys: int) -> Iterator[None]:
    """Draw random numbers that depend on the keys alone, and leave the caller's generators as they were."""
    seed = int(np.random.SeedSequence(keys).generate_state(1)[0])
    gpus = [device] if device.type == "cuda" else []
    with _GENERATORS, torch.random.fork_rng(gpus), torch.cuda.device(device if gpus else -1), exact_arithmetic():
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        yield


class Replayed:
    """Runs a step a few times, then records it as a CUDA graph: one launch in place of hundreds."""

    def __init__(self, step: Callable[[], None]) -> None:
        self.step = step
        self.calls = 0
        self.stream = torch.cuda.Stream()
        self.graph = torch.cuda.CUDAGraph()

    def __call__(self) -> None:
        self.calls += 1
        if self.calls <= _STEPS_BEFORE_CAPTURE:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self.step()
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if self.calls == _STEPS_BEFORE_CAPTURE + 1:
            with torch.cuda.graph(self.graph, stream=self.stream):
                self.step()
        self.graph.replay()
