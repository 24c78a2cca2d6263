"""The model as a world model: it predicts what an action does."""
