"""Choosing the device and the precision by what the machine has."""

import math
import os
import time
from functools import cache

import torch

from calibrant.errors import LocatedError

# oneDNN and PyTorch each keep the last 1,024 kernels that were compiled, one for each shape, at about half a megabyte
# each. Over a long run that is gigabytes. Both read their limit when they are first used.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
os.environ.setdefault("LRU_CACHE_CAPACITY", "32")


def pick_device(name: str) -> torch.device:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        return accelerator or torch.device("cpu")
    present = ["cpu"]
    if accelerator:
        present += [
            accelerator.type,
            *(f"{accelerator.type}:{n}" for n in range(torch.accelerator.device_count())),
        ]
    if name not in present:
        raise LocatedError(f"There is no device {name!r} here. Choose from auto, {', '.join(present)}.")
    return torch.device(name)


def pick_dtype(name: str, device: torch.device) -> torch.dtype:
    """float16 is never offered: it overflows in some models, and is very slow on a CPU."""
    if name == "auto":
        return torch.bfloat16 if has_bfloat16(device) else torch.float32
    if name not in ("float32", "bfloat16"):
        raise LocatedError(f"The precision {name!r} is not offered. Choose auto, float32 or bfloat16.")
    return getattr(torch, name)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device multiplies bfloat16 itself. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return has_onednn(device) and any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))


def gains_by_int8(device: torch.device) -> bool:
    """Without VNNI, sums of integers overflow. With AMX, bfloat16 is so quick that there is little to gain."""
    has = torch.cpu.get_capabilities().get
    return has_onednn(device) and bool(has("avx512_vnni") or has("avx_vnni")) and not has("amx_bf16")


def has_onednn(device: torch.device, dtype: torch.dtype = torch.float32) -> bool:
    """Whether oneDNN's x86 kernels can multiply this type. On AMD they are over twice as fast as the default."""
    return (
        device.type == "cpu"
        and torch.backends.mkldnn.is_available()
        and bool(torch.backends.mkldnn.enabled)
        and bool(torch.cpu.get_capabilities().get("avx2"))
        and (dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported())
    )


def is_out_of_memory(error: RuntimeError) -> bool:
    # Only CUDA has an exception class for it.
    return isinstance(error, torch.OutOfMemoryError) or any(
        words in str(error) for words in ("out of memory", "can't allocate memory")
    )


@cache
def product_rate(device: torch.device, dtype: torch.dtype) -> float:
    """Floating-point operations per second, from a few large matrix products."""
    matrix = torch.ones(1024, 1024, device=device, dtype=dtype)
    quickest = math.inf
    for _ in range(5):
        started = time.perf_counter()
        product(matrix, matrix).sum().item()  # reading a result waits for the device
        quickest = min(quickest, time.perf_counter() - started)
    return 2 * 1024**3 / quickest


def product(states: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """`linear` by the quickest kernel, without gradients."""
    if has_onednn(states.device, states.dtype):
        return torch.ops.mkldnn._linear_pointwise(states.contiguous(), weight.contiguous(), bias, "none", [], "")
    return torch.nn.functional.linear(states, weight, bias)
