"""Statistics, figures and the HTML page. This layer reads a results folder and nothing else."""
