"""A causal transformers model that runs in this process."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dynallm.lm import checkpoint, hardware
from dynallm.lm.protocol import Answer, Choice, Completion, Embedding

if TYPE_CHECKING:
    from dynallm.lm.network import Network

SLOWER_THAN_ITS_PRODUCTS = 2.0


class LocalModel:
    """A Hugging Face model, by name or folder. Its weights are loaded when the first question arrives.

    Args:
        name: A name on the Hugging Face hub, or a folder.
        device: "auto", "cpu", "mps", "cuda" or "cuda:N".
        dtype: "auto", "int8", "float32", "bfloat16" or "float16".
    """

    def __init__(self, name: str, device: str = "auto", dtype: str = "auto") -> None:
        revision = checkpoint.revision_of(name)
        self._wanted, found = device, hardware.pick_device(device, dtype)
        dtype = hardware.pick_dtype(dtype, found, checkpoint.config_of(name, revision))
        self.identity = {"name": name, "revision": revision, "dtype": dtype}

    @cached_property
    def _device(self) -> str:
        return hardware.pick_device(self._wanted, self.identity["dtype"], afresh=True)

    @cached_property
    def loaded(self) -> tuple[Any, Any]:
        """The transformers model and tokenizer."""
        return checkpoint.load(self.identity["name"], self.identity["revision"], self._device, self.identity["dtype"])

    @cached_property
    def _network(self) -> Network:
        from dynallm.lm.network import Network

        return Network(self.identity["name"], *self.loaded)

    def seconds_per_token(self) -> float:
        """Estimates the time to read a token, from the model's size and this device's speed. No weights are loaded."""
        weights = checkpoint.count_weights(self.identity["name"], self.identity["revision"])
        return SLOWER_THAN_ITS_PRODUCTS * weights * hardware.seconds_per_product(self._device, self.identity["dtype"])

    def score(self, choices: Sequence[Choice]) -> list[Answer]:
        """Returns the log-probability of each option's text after its prompt."""
        return self._network.score(choices)

    def generate(self, completions: Sequence[Completion]) -> list[Answer]:
        """Returns each prompt's continuation, greedy or drawn, with no penalties."""
        return self._network.generate(completions)

    def embed(self, texts: Sequence[Embedding]) -> list[Answer]:
        """Returns the mean of the last hidden states over each text, less the first token's, which dwarfs the rest."""
        return self._network.embed(texts)
