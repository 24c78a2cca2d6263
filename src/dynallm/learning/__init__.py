"""Update rules, the count model, the planners and the training loop. This layer knows no language model."""
