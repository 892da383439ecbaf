"""Which GPU ENFOLD_DEVICE means. NVIDIA's driver is asked, so that asking never loads torch."""

import ctypes
from functools import cache

from enfold.schema.errors import ModelUnavailable


@cache
def gpu_count() -> int:
    """Of those that CUDA_VISIBLE_DEVICES leaves."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int(0)
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if failed else count.value


def names_gpu(device: str) -> bool:
    return device.startswith("cuda")


def gpu_of(device: str) -> int | None:
    """The number of the GPU, or None for the CPU. `device` is auto, cpu, cuda or cuda:N."""
    if not names_gpu(device):
        return 0 if device == "auto" and gpu_count() else None
    number = int(device.partition(":")[2] or 0)
    if number >= gpu_count():
        raise ModelUnavailable(
            f"ENFOLD_DEVICE is {device}, but this machine has no such GPU (NVIDIA's driver "
            f"shows {gpu_count()}); set it to auto or cpu"
        )
    return number
