"""Where, and in what precision, a model runs.

PyTorch takes seconds to import, and a run whose answers are all cached never needs it. So what it says of this
machine's accelerators is kept on disk, and asked again whenever a model is loaded.
"""

import hashlib
import json
import os
import platform
import timeit
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from llvmlite import binding  # type: ignore[import-untyped]

from dynallm.errors import UserError
from dynallm.lm.cache import default_path

# Narrower models are quick in any dtype, and lose more by rounding.
NARROWEST_FOR_INT8 = 2048
# Families whose weights are nearly all in linear layers.
INT8_FAMILIES = frozenset({"gpt_neox", "llama", "mistral", "olmo2", "phi3", "qwen2", "qwen3", "smollm3"})


class Accelerators(NamedTuple):
    """The numbers of CUDA and MPS devices, and whether the former compute in bfloat16."""

    cuda: int = 0
    mps: int = 0
    bfloat16: bool = False


def accelerators(afresh: bool = False) -> Accelerators:
    """Returns what PyTorch finds here or, unless `afresh`, what it found the last time."""
    if (version := metadata.version("torch")).endswith("+cpu"):
        return Accelerators()
    note = _note_for(version)
    with suppress(OSError, TypeError, ValueError):
        if not afresh:
            return Accelerators(*json.loads(note.read_bytes()))
    import torch

    cuda = torch.cuda.device_count() if torch.cuda.is_available() else 0
    native = bool(cuda) and torch.cuda.is_bf16_supported(including_emulation=False)
    found = Accelerators(cuda, int(torch.backends.mps.is_available()), native)
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(json.dumps(found))
    return found


def _note_for(version: str) -> Path:
    """Several machines may share one home folder."""
    machine = repr((platform.node(), version, os.environ.get("CUDA_VISIBLE_DEVICES")))
    return default_path().with_name("machines") / hashlib.sha256(machine.encode()).hexdigest()[:32]


def pick_device(device: str, dtype: str, afresh: bool = False) -> str:
    """Resolves "auto" to CUDA, MPS or the CPU, and refuses a device that this machine lacks."""
    if dtype == "int8" and device not in ("auto", "cpu"):
        raise UserError(f"dtype=int8 is for the CPU, and the device is {device}. Use dtype=auto or device=cpu.")
    if device == "cpu":
        return device
    found = accelerators(afresh)
    if device == "auto":
        return "cpu" if dtype == "int8" else "cuda" if found.cuda else "mps" if found.mps else "cpu"
    kind, _, index = device.partition(":")
    if int(index or 0) < getattr(found, kind, 0):
        return device
    if not afresh:
        return pick_device(device, dtype, afresh=True)
    raise UserError(f"PyTorch finds no device {device!r} here. Use device=auto or device=cpu.")


def pick_dtype(dtype: str, device: str, config: dict[str, Any]) -> str:
    """Resolves "auto" to int8 for a large model on a CPU with AVX2, and otherwise as `float_dtype` does."""
    quantized = "quantization_config" in config
    if dtype == "int8" and quantized:
        raise UserError("The model's weights are already quantized, so dtype=int8 does not apply. Use dtype=auto.")
    if dtype != "auto":
        return dtype
    suits = config.get("model_type") in INT8_FAMILIES and config.get("hidden_size", 0) >= NARROWEST_FOR_INT8
    vectors = device == "cpu" and "avx2" in processor_features()
    return "int8" if suits and vectors and not quantized else float_dtype(device)


def float_dtype(device: str) -> str:
    """Returns bfloat16 where the hardware computes in it, and float32 where it would be emulated."""
    native = device == "mps" or "avx512bf16" in processor_features()
    return "bfloat16" if (accelerators().bfloat16 if device.startswith("cuda") else native) else "float32"


def seconds_per_product(device: str, dtype: str) -> float:
    """Times a linear layer, and returns the seconds that one weight takes for one token."""
    import torch

    from dynallm.lm.quantization import quantize

    model: Any = torch.nn.Sequential(torch.nn.Linear(1024, 1024)).requires_grad_(False)
    model = quantize(model) if dtype == "int8" else model.to(device, getattr(torch, dtype))
    rows = model[0].bias.repeat(1024, 1)
    return min(timeit.repeat(lambda: model(rows)[0, 0].item(), number=1, repeat=5)) / 1024**3


def processor_features() -> set[str]:
    """Returns LLVM's names for this x86 processor's extensions. Other processors are taken to have none."""
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    return {name for name, present in binding.get_host_cpu_features().items() if present} if x86 else set()
