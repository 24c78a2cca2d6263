"""The model as a reward designer: it estimates how far each state is from the goal."""
