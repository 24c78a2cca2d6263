"""The model as a decision-maker: it picks actions, or guides the learner that does."""
