"""Running a model on 8-bit weights, on a CPU."""

from typing import Any

import torch

from dynallm.lm.kernels.products import Activations, Weights, blank


class Int8Linear(torch.nn.Module):
    """A linear layer whose weights are rounded to 8 bits, as are its inputs. It has no gradient."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.out_features, self.in_features = linear.weight.shape
        self.bias, self.packed = linear.bias, Weights(linear, torch.int8)

    @property
    def weight(self) -> torch.Tensor:
        """The rounded weights in float32, for the few models that read them instead of calling the layer."""
        return self.packed.unpacked()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """Returns what the original layer would, but for rounding."""
        count = inputs.numel() // self.in_features
        rows = blank(count, self.in_features)
        rows[:count, : self.in_features] = inputs.detach().reshape(count, self.in_features)
        outputs = self.packed.multiply(Activations.like(rows, torch.int8).fill(rows), blank(count, self.out_features))
        return outputs[:count, : self.out_features].contiguous().view(*inputs.shape[:-1], self.out_features)


def quantize(model: Any) -> Any:
    """Gives every linear layer 8-bit weights, the output head included, and all the rest float32."""
    for name in [name for name, module in model.named_modules() if type(module) is torch.nn.Linear]:
        model.set_submodule(name, Int8Linear(model.get_submodule(name)))
    return model.float()
