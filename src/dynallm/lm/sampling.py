"""Drawing tokens so that each draw depends on its own seed and position, and on nothing else in the batch."""

import hashlib
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

# Min-p sampling (Nguyen et al. 2024): no token is drawn with under this share of the likeliest one's probability.
MIN_P = 0.02


class Sampler(NamedTuple):
    """A temperature, which is 0 for greedy decoding, and the key of a stream of noise."""

    temperature: float
    key: int

    @classmethod
    def seeded(cls, temperature: float | None, seed: int | None, prompt: Sequence[int]) -> Sampler:
        """Returns a sampler that is independent of those for other seeds and other prompts."""
        digest = hashlib.sha256(repr((int(seed or 0), list(prompt))).encode()).digest()
        return cls(temperature or 0.0, int.from_bytes(digest[:8], "little"))


class Candidates:
    """The tokens that may be drawn from each row of logits, at temperatures up to `hottest`."""

    def __init__(self, logits: torch.Tensor, hottest: float) -> None:
        self._logits = logits
        best, likeliest = logits.max(-1)
        self._likeliest: list[int] = likeliest.tolist()
        if hottest:
            gaps = logits.float() - best.float()[:, None]
            rows, tokens = (gaps >= hottest * math.log(MIN_P)).nonzero(as_tuple=True)
            self._gaps, self._tokens = gaps[rows, tokens].cpu().numpy(), tokens.cpu().numpy()
            self._starts = np.searchsorted(rows.cpu().numpy(), np.arange(len(logits) + 1))

    def draw(self, row: int, sampler: Sampler, position: int) -> int:
        """Draws by the Gumbel-max trick. With the noise fixed, a drafted token is right or wrong, as when greedy."""
        if not sampler.temperature or self._starts[row + 1] - self._starts[row] <= 1:
            return self._likeliest[row]
        own = slice(self._starts[row], self._starts[row + 1])
        scores, tokens = self._gaps[own] / sampler.temperature, self._tokens[own]
        noisy = scores + _gumbel(sampler.key, (position << 32) + tokens)
        return int(tokens[np.where(scores >= math.log(MIN_P), noisy, -np.inf).argmax()])

    def draw_among(self, tokens: list[int], row: int, sampler: Sampler) -> int:
        """Draws an answer's first token, as if there were no others than these."""
        return tokens[Candidates(self._logits[row, tokens][None], sampler.temperature).draw(0, sampler, 0)]


def _gumbel(key: int, counters: NDArray[np.int64]) -> NDArray[np.float64]:
    """SplitMix64 (Steele et al. 2014) gives any place in its stream at once, so only candidates need noise."""
    bits = np.uint64(key) + counters.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    uniform = (((bits ^ (bits >> 31)) >> 12) + 0.5) / 2.0**52
    noise: NDArray[np.float64] = -np.log(-np.log(uniform))
    return noise
