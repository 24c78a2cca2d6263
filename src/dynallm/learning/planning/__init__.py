"""The planner: counts, optimism, planning to convergence, and beliefs about what has not been tried."""
