"""The spec, the runner, the results store and the cluster."""
