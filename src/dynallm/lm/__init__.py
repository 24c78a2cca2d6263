"""Language models: the protocol, its back ends, the answer cache and the bill."""

from dynallm.lm.protocol import Answer, Choice, Completion, LanguageModel, Question

__all__ = ["Answer", "Choice", "Completion", "LanguageModel", "Question"]
