"""What the kernels share: a tile of a matrix product in several precisions, and the exponential."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from dynallm.lm import hardware
from dynallm.lm.kernels.vectors import FLOAT, INT8, INT16, INT32, Index, Variable, Vector, call, constant, loop

# A tile of ROWS by two vectors of LANES takes half of the processor's registers.
ROWS, LANES = (8, 16) if {"avx512bw", "avx512vl"} <= hardware.processor_features() else (4, 8)
COLUMNS = 2 * LANES
# Without VNNI, bytes cannot be multiplied exactly, and are widened.
INTEGERS = torch.int8 if ("avx512vnni" if LANES == 16 else "avxvnni") in hardware.processor_features() else torch.int16
# A power of two below this counts as zero. Subnormal numbers, which it would lead to, are slow.
LEAST_EXPONENT = -60


def places() -> list[tuple[int, int]]:
    """Returns the row and the first column of each vector of a tile."""
    return [(row, column) for row in range(ROWS) for column in (0, LANES)]


def zeros(code: Any) -> list[Vector]:
    """Returns a tile of sums that are zero."""
    return [constant(code, 0, FLOAT, LANES)] * len(places())


def tile(
    dtype: torch.dtype,
    length: Index,
    left: Callable[[int, Vector], Vector],
    right: Callable[[int, Vector], Vector],
    initial: Sequence[Vector],
) -> list[Vector]:
    """Returns `initial` plus a product, with a vector for each of the `places`.

    Args:
        dtype: The left factor's type. Each step takes 32 bits of a row, which may be several numbers.
        length: The length of the left factor's rows.
        left: Loads a row's numbers at a place along it.
        right: Loads what they are multiplied with, in the first or the second half of the columns.
        initial: What the sums start from.
    """
    sums = [Variable(each) for each in initial]
    for place in loop(initial[0].code, 0, length, per_step(dtype)):
        halves = [right(half, place) for half in range(2)]
        for row in range(ROWS):
            repeated = left(row, place).view(INT32).pick([0] * LANES)
            for total, half in zip(sums[2 * row :], halves, strict=False):
                total.value = _add_products(dtype, total.value, repeated, half)
    return [each.value for each in sums]


def _add_products(dtype: torch.dtype, total: Vector, left: Vector, right: Vector) -> Vector:
    if dtype == torch.float32:
        return left.view(FLOAT).apply("fmuladd", right, total)
    if dtype == torch.int16:
        # LLVM knows this pattern as one instruction, pmaddwd.
        products = left.view(INT16).to(INT32) * right.to(INT32)
        return total + (products.pick(range(0, COLUMNS, 2)) + products.pick(range(1, COLUMNS, 2)))
    name = f"llvm.x86.{'avx512.vpdpbusd' if dtype == torch.int8 else 'avx512bf16.dpbf16ps'}.{32 * LANES}"
    return Vector(total.code, call(total.code, name, total.raw.type, total.raw, right.view(INT32).raw, left.raw))


def per_step(dtype: torch.dtype) -> int:
    """Returns how many numbers of a row one instruction takes."""
    return 4 // dtype.itemsize


def narrow(values: Vector, dtype: torch.dtype) -> Vector:
    """Rounds floats to the nearest of a type. For a type of integers, they must be whole already."""
    if dtype == torch.bfloat16:
        return (values.view(INT32) + 0x8000).view(INT16).pick(range(1, 2 * len(values), 2))
    return values if dtype == torch.float32 else values.to(INT32).to(INT8 if dtype == torch.int8 else INT16)


def interleave(vectors: Sequence[Vector]) -> Vector:
    """Returns one vector as it is, and two with their lanes in turn."""
    first, lanes = vectors[0], len(vectors[0])
    return first.pick((lane + each * lanes for lane in range(lanes) for each in range(len(vectors))), vectors[-1])


def across(vector: Vector, combine: Callable[[Vector, Vector], Vector]) -> Vector:
    """Combines all lanes into one."""
    while (half := len(vector) // 2) > 0:
        vector = combine(vector.pick(range(half)), vector.pick(range(half, 2 * half)))
    return vector


def exp2(exponents: Vector, less: Vector | int = 0, dtype: torch.dtype = torch.float32) -> Vector:
    """Returns powers of two to the precision of a type. Taking a whole number off the exponents scales them exactly."""
    fraction, whole = exponents - exponents.apply("rint"), exponents.apply("rint") - less
    degree = 6 if dtype == torch.float32 else 3
    series = np.polynomial.Chebyshev.interpolate(np.exp2, degree, (-0.5, 0.5)).convert(kind=np.polynomial.Polynomial)
    power = fraction.like(float(series.coef[-1]))
    for coefficient in series.coef[-2::-1]:
        power = power.apply("fmuladd", fraction, float(coefficient))
    return whole.below(LEAST_EXPONENT, 0, (power.view(INT32) + whole.to(INT32) * 2**23).view(FLOAT))


def silu(values: Vector) -> Vector:
    """Returns each value times its logistic function."""
    return values / (exp2((values * -math.log2(math.e)).at_most(-LEAST_EXPONENT)) + 1)
