"""Products of activations with packed weights, in float32, in bfloat16 or in 8 bits.

In 8 bits, each group of a row's numbers has a scale of its own, in both factors (Yao et al. 2022). PyTorch's 8-bit
kernels have one for a whole row of activations, which a language model's outliers do not survive. A group's sum is
exact, so a row's result depends on none of the other rows.
"""

from typing import Literal, NamedTuple

import torch
from torch.nn.functional import pad

from dynallm.lm.kernels.arithmetic import (
    COLUMNS,
    INTEGERS,
    LANES,
    ROWS,
    across,
    narrow,
    per_step,
    places,
    silu,
    tile,
    zeros,
)
from dynallm.lm.kernels.memory import allocate
from dynallm.lm.kernels.tasks import specialised
from dynallm.lm.kernels.vectors import FLOAT, INT32, Matrix, Variable, Vector, constant, loop

GROUP, LARGEST = 64, 127
# VNNI takes one factor without a sign, so the weights are stored with this added.
OFFSET = 128 if torch.int8 == INTEGERS else 0
# Rows are taken in blocks that stay in the cache while all the weights pass by.
TILES_PER_BLOCK = 128 // ROWS
# Packing this many outputs at a time keeps them in the cache.
OUTPUTS_PER_CHUNK = 128

Update = Literal["set", "add", "gate"]


def padded(width: int) -> int:
    """Returns the width that the kernels work on. The columns past `width` hold zeros."""
    return width + -width % GROUP


def blank(rows: int, width: int) -> torch.Tensor:
    """Returns zeros, padded to whole tiles, for the kernels to read and write."""
    return allocate(rows + -rows % ROWS, padded(width)).zero_()


class Norm(NamedTuple):
    """An RMSNorm (Zhang and Sennrich 2019), whose weight is padded."""

    weight: torch.Tensor
    width: int
    epsilon: float


class Activations(NamedTuple):
    """Rows that are ready to be multiplied, as `values[row // ROWS, group, row % ROWS]`.

    Each group of integers has a scale, and a sum that undoes `OFFSET`.
    """

    values: torch.Tensor
    scales: torch.Tensor
    undoing: torch.Tensor

    @classmethod
    def like(cls, rows: torch.Tensor, weights: torch.dtype) -> Activations:
        """Returns room for a `blank`'s rows, for weights of some type."""
        shape = len(rows) // ROWS, rows.shape[1] // GROUP, ROWS
        values = allocate(*shape, GROUP, dtype=_multiplied(weights))
        return cls(values, allocate(*shape), allocate(*shape, dtype=torch.int32))

    def fill(self, rows: torch.Tensor, norm: Norm | None = None) -> Activations:
        """Rounds the rows into this, through an RMSNorm if one is given."""
        count, length = rows.shape
        task = _round_row(self.values.dtype, length, norm and (norm.width, norm.epsilon))
        task(count, (rows, norm.weight if norm else rows, *self))
        return self


class Weights:
    """A linear layer, as `panels[output // COLUMNS, input // step, output % COLUMNS, input % step]`."""

    def __init__(self, linear: torch.nn.Linear, dtype: torch.dtype) -> None:
        outputs, inputs = self.shape = linear.weight.shape
        self._count, length, step = padded(outputs) // COLUMNS, padded(inputs), per_step(_multiplied(dtype))
        self.panels = allocate(self._count, length // step, COLUMNS, step, dtype=dtype)
        self._scales, self.bias = allocate(self._count, length // GROUP, COLUMNS), blank(1, outputs)[0]
        if linear.bias is not None:
            self.bias[:outputs] = linear.bias.detach()
        # A step's numbers are moved as one.
        steps = self.panels.view(torch.int32 if step * dtype.itemsize == 4 else torch.int16)[..., 0]
        for first in range(0, outputs, OUTPUTS_PER_CHUNK):
            chunk = linear.weight.detach()[first : first + OUTPUTS_PER_CHUNK].float()
            chunk = pad(chunk, (0, length - inputs, 0, padded(len(chunk)) - len(chunk)))
            own = slice(first // COLUMNS, (first + len(chunk)) // COLUMNS)
            if dtype == torch.int8:
                groups = chunk.view(-1, COLUMNS, length // GROUP, GROUP)
                scales = (groups.abs().amax(-1) / LARGEST).clamp_(min=1e-30)
                self._scales[own] = scales.mT
                chunk = groups.mul_(1 / scales[..., None]).round_().to(dtype).sub_(OFFSET)
            steps[own] = chunk.to(dtype).view(steps.dtype).view(-1, COLUMNS, steps.shape[1]).mT

    def unpacked(self) -> torch.Tensor:
        """Returns 8-bit weights in float32."""
        groups = (self.panels - OFFSET).transpose(1, 2).reshape(self._count, COLUMNS, -1, GROUP)
        return (groups * self._scales.mT[..., None]).reshape(len(self.bias), -1)[: self.shape[0], : self.shape[1]]

    def multiply(self, inputs: Activations, outputs: torch.Tensor, update: Update = "set") -> torch.Tensor:
        """Sets a `blank` to the layer's result, or adds that to it, or sets it to its SiLU times that."""
        tiles, groups, _ = inputs.scales.shape
        task = _multiply_panel(inputs.values.dtype, update)
        tensors = (*inputs, self.panels, self._scales, self.bias, outputs)
        for first in range(0, tiles, TILES_PER_BLOCK):
            task(self._count, tensors, first, min(tiles, first + TILES_PER_BLOCK), groups)
        return outputs


def _multiplied(weights: torch.dtype) -> torch.dtype:
    return INTEGERS if weights == torch.int8 else weights


@specialised
def _round_row(
    dtype: torch.dtype,
    length: int,
    norm: tuple[int, float] | None,
    row: Vector,
    inputs: Matrix,
    weight: Matrix,
    rounded: Matrix,
    scales: Matrix,
    undoing: Matrix,
) -> None:
    code = row.code
    if norm:
        squares = Variable(constant(code, 0, FLOAT, GROUP))
        for column in loop(code, 0, length, GROUP):
            squares.value += inputs[row, column, GROUP] * inputs[row, column, GROUP]
        factor = constant(code, 1) / (across(squares.value, Vector.__add__) / norm[0] + norm[1]).apply("sqrt")
    for group in loop(code, 0, length // GROUP):
        values, place = inputs[row, group * GROUP, GROUP], group * ROWS + row % ROWS
        if norm:
            values *= weight[0, group * GROUP, GROUP] * factor
        if not dtype.is_floating_point:
            scale = (across(values.apply("fabs"), Vector.at_least) / LARGEST).at_least(1e-30)
            values = (values * (constant(code, 1) / scale)).apply("rint")
            total = across(values, Vector.__add__)
            scales[row // ROWS, place] = scale + total * 0  # A NaN is passed on.
            undoing[row // ROWS, place] = total.to(INT32) * -OFFSET
        rounded[row // ROWS, place * GROUP] = narrow(values, dtype)


@specialised
def _multiply_panel(
    dtype: torch.dtype,
    update: Update,
    panel: Vector,
    inputs: Matrix,
    row_scales: Matrix,
    undoing: Matrix,
    panels: Matrix,
    column_scales: Matrix,
    bias: Matrix,
    outputs: Matrix,
    first: Vector,
    end: Vector,
    groups: Vector,
) -> None:
    code, step = panel.code, per_step(dtype)
    # The next panel is fetched a little at each step, so that memory and arithmetic keep busy together.
    fetched = Variable(panel.like(0))
    pace = (end.like(LANES * step - 1) + end - first) // (end - first)

    def with_group(totals: list[Vector], index: Vector, group: Vector) -> list[Vector]:
        left, right = (
            inputs.part(index, group * ROWS * GROUP, GROUP),
            panels.part(panel, group * GROUP * COLUMNS, COLUMNS),
        )

        def weights(half: int, place: Vector) -> Vector:
            panels.prefetch(panel + 1, fetched.value)
            fetched.value += pace
            return right[place, half * LANES * step, LANES * step]

        if dtype.is_floating_point:
            return tile(dtype, GROUP, lambda row, place: left[row, place, step], weights, totals)
        scales, starts = (each.part(index, group * ROWS, 1) for each in (row_scales, undoing))
        initial = [starts[row, 0].pick([0] * LANES) for row, _ in places()]
        sums = tile(dtype, GROUP, lambda row, place: left[row, place, step], weights, initial)
        return [
            part.to(FLOAT).apply(
                "fmuladd", column_scales[panel, group * COLUMNS + column, LANES] * scales[row, 0], total
            )
            for (row, column), part, total in zip(places(), sums, totals, strict=True)
        ]

    for index in loop(code, first, end):
        top, totals = index * ROWS, [Variable(each) for each in zeros(code)]
        for group in loop(code, 0, groups):
            for total, new in zip(totals, with_group([each.value for each in totals], index, group), strict=True):
                total.value = new
        for (row, column), total in zip(places(), totals, strict=True):
            result = total.value + bias[0, panel * COLUMNS + column, LANES]
            if update != "set":
                old = outputs[top + row, panel * COLUMNS + column, LANES]
                result = old + result if update == "add" else silu(old) * result
            outputs[top + row, panel * COLUMNS + column] = result
