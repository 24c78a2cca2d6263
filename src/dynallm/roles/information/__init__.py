"""The model as an information processor: it turns words into typed rules."""
