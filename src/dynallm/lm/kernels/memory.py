"""Tensors for the kernels, whose type and place no default of PyTorch's may change."""

import math

import numpy as np
import torch

CACHE_LINE = 64


def allocate(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """Returns uninitialised memory. NumPy asks for huge pages, which are quicker to fill and to read."""
    size = math.prod(shape) * dtype.itemsize
    memory = torch.from_numpy(np.empty(size + CACHE_LINE, np.uint8))
    return memory[-memory.data_ptr() % CACHE_LINE :][:size].view(dtype).view(shape)
