"""All that a language model does for a learner, and every prompt."""
