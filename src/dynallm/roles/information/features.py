"""Frozen embeddings of the states' captions as features, after HELM (Paischer et al. 2022)."""

import numpy as np

from dynallm.compiled import Floats
from dynallm.lm import Embedding
from dynallm.roles.asking import Asking
from dynallm.roles.information.captions import captions_of
from dynallm.worlds import Briefing


def embedded(texts: list[str]) -> Asking[Floats]:
    """Returns a row for each text."""
    answers = yield [Embedding(text or " ") for text in texts]
    return np.array([answer.scores for answer in answers])


def state_features(briefing: Briefing, dimensions: int) -> Asking[Floats]:
    """Returns the leading principal components of the captions' embeddings, as a row of length 1 for each state."""
    captions = captions_of(briefing, exact=True)
    vectors = yield from embedded(captions.texts)
    vectors -= vectors.mean(axis=0)
    spreads, directions = np.linalg.eigh(vectors @ vectors.T)
    return unit_rows((directions * np.sqrt(spreads.clip(0)))[captions.of_state, ::-1][:, :dimensions])


def unit_rows(vectors: Floats) -> Floats:
    """Scales each row that is not zero to length 1."""
    return np.ascontiguousarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9))
