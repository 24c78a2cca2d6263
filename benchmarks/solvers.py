"""The exact solver against the best method of QuantEcon and of MDPSolver, and a million states from file to answer.

python benchmarks/solvers.py
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tables import header, row, timed

from dynallm import load_world, mdp

GAMMA, TOLERANCE, PATIENCE = 0.99, 1e-6, 20


def grid_file(folder, side, gamma, walls=0.0):
    cells = np.where(np.random.default_rng(0).random((side, side)) < walls, "#", ".")
    cells[:2, :2] = cells[-2:, -2:] = "."
    cells[0, 0], cells[-1, -1] = "S", "G"
    path = folder / f"grid-{side}.toml"
    path.write_text(f'gamma = {gamma}\nslip = 0.2\nmap = """\n' + "\n".join(map("".join, cells)) + '\n"""')
    return path


def random_mdp(states, actions=4, successors=5):
    random = np.random.default_rng(0)
    chances = random.dirichlet(np.ones(successors), states * actions).ravel()
    pairs = np.repeat(np.arange(states * actions), successors)
    labels = {"states": [str(state) for state in range(states)], "actions": [str(action) for action in range(actions)]}
    rewards = random.random(states * actions)[pairs]
    return mdp.MDP.from_outcomes(
        pairs, random.integers(states, size=len(pairs)), chances, rewards, gamma=GAMMA, **labels
    )


def with_absorbing_states(problem):
    """The peers have no endings, so a terminal state loops with no reward."""
    from scipy import sparse

    table, (states, actions) = problem.table, problem.allowed.shape
    matrix = sparse.csr_matrix(
        (table.probability, table.next_state, table.first), (states * actions, states), copy=True
    )
    idle = np.flatnonzero(~table.allowed)
    matrix = matrix + sparse.csr_matrix((np.ones(len(idle)), (idle, idle // actions)), matrix.shape)
    matrix.sum_duplicates()
    return np.where(table.allowed.ravel(), problem.choices.reward, 0), matrix


def quantecon(problem, method, **options):
    from quantecon.markov import DiscreteDP

    rewards, matrix = with_absorbing_states(problem)
    model = DiscreteDP(rewards, matrix, GAMMA, *np.divmod(np.arange(len(rewards)), len(problem.actions)))
    return timed(lambda: model.solve(method, epsilon=2 * TOLERANCE, max_iter=10**5, **options).v, 3)


def mdpsolver(problem, algorithm, **options):
    import mdpsolver

    rewards, matrix = with_absorbing_states(problem)
    actions = len(problem.actions)

    def nested(values):
        rows = [part.tolist() for part in np.split(values, matrix.indptr[1:-1])]
        return [rows[first : first + actions] for first in range(0, len(rows), actions)]

    given = {
        "rewards": rewards.reshape(-1, actions).tolist(),
        "tranMatProbs": nested(matrix.data),
        "tranMatColumns": nested(matrix.indices),
    }
    seconds = []
    for _ in range(2):
        model = mdpsolver.model()  # A model that has been solved starts from its answer.
        model.mdp(discount=GAMMA, **given)
        seconds.append(timed(lambda model=model: model.solve(algorithm, tolerance=TOLERANCE, **options))[0])
    return min(seconds), np.array(model.getValueVector())


PEERS = [
    *((quantecon, "mpi", {"k": k}) for k in (5, 20, 100)),
    (quantecon, "vi", {}),
    *((mdpsolver, algorithm, {"update": update}) for algorithm in ("mpi", "vi") for update in ("standard", "gs")),
    (mdpsolver, "pi", {}),
]


def against_peers(name, problem):
    truth = mdp.solve(problem, tolerance=1e-9).values
    seconds, found = timed(lambda: mdp.solve(problem, tolerance=TOLERANCE), 5)
    row(name, f"dynallm, {found.method}", f"{seconds:.3f}", f"{np.abs(found.values - truth).max():.0e}", "")
    best = {}
    for peer, method, options in PEERS:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            try:
                taken, values = pool.apply_async(peer, (problem, method), options).get(PATIENCE)
            except multiprocessing.TimeoutError:
                continue
        entry = (
            taken,
            f"{peer.__name__}, {method} {json.dumps(options)[1:-1]}".replace('"', ""),
            np.abs(values - truth).max(),
        )
        best[peer] = min(entry, best.get(peer, entry))
    for taken, label, error in best.values():
        row("", label, f"{taken:.3f}", f"{error:.0e}", f"{taken / seconds:.1f}")


def table_file(folder, states):
    problem, path = random_mdp(states, 2, 3), folder / "table.csv"
    state, action = np.divmod(np.repeat(np.arange(2 * states), 3), 2)
    columns = state, action, problem.table.next_state, problem.table.probability.round(3), problem.table.reward.round(2)
    columns[3][2::3] = (1 - columns[3][::3] - columns[3][1::3]).round(3).clip(0)
    columns[3][::3] = (1 - columns[3][1::3] - columns[3][2::3]).round(3)
    with path.open("w") as file:
        file.write("state,action,next_state,probability,reward\n")
        file.writelines(
            f"s{s},a{a},s{t},{p},{r}\n" for s, a, t, p, r in zip(*(each.tolist() for each in columns), strict=True)
        )
    return path


def command(name, *arguments):
    started = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "dynallm", "solve", *map(str, arguments), "--json"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    row(
        name,
        f"{time.perf_counter() - started:.1f}",
        f"{usage.ru_maxrss / 2**20:.2f}",
        os.waitstatus_to_exitcode(status),
    )


def file_to_answer(folder):
    with multiprocessing.get_context("spawn").Pool(1) as pool:  # Or this process's peak would count as its children's.
        table = pool.apply(table_file, (folder, 1_000_000))
    header("`dynallm solve --json`", "Seconds", "GB", "Exit code")
    command("`shortcut`", "shortcut")
    command("Slippery 1000x1000 map, gamma 0.99", grid_file(folder, 1000, GAMMA))
    command("The same with 15% walls, gamma 1", grid_file(folder, 1000, 1, walls=0.15))
    command("Random CSV table, a million states, 6 million rows, gamma 0.99", table, "--gamma", GAMMA)
    command("A 2100x2100 map, which is refused", grid_file(folder, 2100, 1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        file_to_answer(Path(scratch))
        header("Problem", "Solver", "Seconds", "Largest error", "Times slower")
        against_peers("Slippery 300x300 grid", load_world(grid_file(Path(scratch), 300, GAMMA)).mdp)
        against_peers("Random, 100,000 states", random_mdp(100_000))
