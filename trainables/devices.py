"""Where a trial computes, and the settings that make its process fast."""

import ctypes
import platform
from typing import Literal

import torch

Precision = Literal["fp32", "bf16"]
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def choose_device(cuda: bool = True) -> torch.device:
    """`cuda` is false for a trial that Ray gave no GPU, which would otherwise see them all."""
    if cuda and torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware computes in bf16; emulating it is many times slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and any(torch.cpu.get_capabilities().get(unit) for unit in ("avx512_bf16", "bf16"))


def tune_process(threads: int, device: torch.device) -> None:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    if device.type == "cuda":
        torch.cuda.init()
        torch.backends.cudnn.benchmark = True
    if platform.libc_ver()[0] == "glibc":
        # By default glibc hands large buffers back to the kernel, which then zeroes them again at every step.
        # The very largest still go back, since keeping them fragments the heap by gigabytes.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 60 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 << 20)


def release(device: torch.device) -> None:
    """Hand a finished trial's memory back, for the trials that share its GPU."""
    if device.type == "cuda":
        import gc

        gc.collect()
        # Raises if the trial ruined the CUDA context, so that the next one gets a new process.
        torch.cuda.synchronize()
        torch.cuda.empty_cache()


def describe_device(device: torch.device) -> dict[str, str]:
    gpu = torch.cuda.get_device_name(device) if device.type == "cuda" else "Apple MPS" if device.type == "mps" else None
    return {"cpu": str(torch.cpu.get_capabilities().get("cpu_name", platform.machine()))} | (
        {"gpu": gpu} if gpu else {}
    )
