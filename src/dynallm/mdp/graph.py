"""Which states lead to which: distances to an ending, and the parts of a problem that can go on for ever."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from dynallm.compiled import Flags, Ints, kernel
from dynallm.mdp.choices import Choices


class Predecessors(NamedTuple):
    """The choices `choice[first[s]:first[s + 1]]` can lead to state `s`; `owner` gives each choice's state."""

    first: Ints
    choice: Ints
    owner: Ints


class Routes(NamedTuple):
    """A breadth-first search backwards from some choices.

    Attributes:
        order: The states that can get there, nearest first.
        distance: For each state the fewest steps, or -1.
        choice: For each state a choice that can bring it one step nearer, or -1.
    """

    order: Ints
    distance: Ints
    choice: Ints


def predecessors_of(choices: Choices) -> Predecessors:
    """Reverses the transitions."""
    pattern = (choices.probability > 0, choices.successor, choices.first_successor)
    columns = sparse.csr_array(pattern, (len(choices.reward), choices.states)).tocsc()
    columns.eliminate_zeros()
    return Predecessors(np.asarray(columns.indptr, np.int32), np.asarray(columns.indices, np.int32), choices.owners())


def routes_to(targets: Flags, usable: Flags, predecessors: Predecessors) -> Routes:
    """Finds how each state gets to one of the target choices, by usable choices only."""
    routes = Routes(*(np.full(len(predecessors.first) - 1, -1, np.int32) for _ in range(3)))
    found = _search_back(np.flatnonzero(targets), usable, predecessors, routes)
    return routes._replace(order=routes.order[:found])


@kernel
def _search_back(targets: Ints, usable: Flags, predecessors: Predecessors, routes: Routes) -> int:
    found = done = 0
    for choice in targets:
        state = predecessors.owner[choice]
        if routes.distance[state] < 0:
            routes.order[found], routes.distance[state], routes.choice[state] = state, 0, choice
            found += 1
    while done < found:
        nearer = routes.order[done]
        done += 1
        for choice in predecessors.choice[predecessors.first[nearer] : predecessors.first[nearer + 1]]:
            state = predecessors.owner[choice]
            if routes.distance[state] < 0 and usable[choice]:
                routes.order[found], routes.choice[state] = state, choice
                routes.distance[state] = routes.distance[nearer] + 1
                found += 1
    return found


def end_components(choices: Choices, among: Flags, predecessors: Predecessors) -> tuple[Flags, Ints]:
    """Finds the maximal end components (de Alfaro 1997): sets of states in which some choices can stay for ever.

    Returns:
        Which of the choices `among` stay inside their component, and a component number for each state.
    """
    inside = among & (choices.ending == 0)
    component = np.arange(choices.states)
    while inside.any():
        left = np.bincount(predecessors.owner[inside], minlength=choices.states)
        _drop_dead_ends(inside, left, predecessors, np.empty(choices.states, np.int32))
        kept = np.flatnonzero(inside)
        entries = choices.matrix()[kept].tocoo()
        sources, targets = predecessors.owner[kept[entries.row]], entries.col
        edges = sparse.csr_array((np.ones(len(sources), bool), (sources, targets)), (choices.states,) * 2)
        component = csgraph.connected_components(edges, connection="strong")[1]
        leaving = component[sources] != component[targets]
        if not leaving.any():
            break
        inside[kept[entries.row[leaving]]] = False
    return inside, component


@kernel
def _drop_dead_ends(inside: Flags, left: Ints, predecessors: Predecessors, stack: Ints) -> None:
    top = 0
    for state in range(len(left)):
        if left[state] == 0:
            stack[top] = state
            top += 1
    while top:
        top -= 1
        dead = stack[top]
        for choice in predecessors.choice[predecessors.first[dead] : predecessors.first[dead + 1]]:
            if inside[choice]:
                inside[choice] = False
                left[predecessors.owner[choice]] -= 1
                if left[predecessors.owner[choice]] == 0:
                    stack[top] = predecessors.owner[choice]
                    top += 1


def mixes_fast(choices: Choices) -> bool:
    """Says whether a few steps reach thousands of states, as in a random MDP and unlike on a map."""
    for origin in (choices.states // 3, choices.states // 2, 2 * choices.states // 3):
        seen = frontier = {origin}
        for _ in range(12):
            spans = (choices.first_successor[choices.first[[state, state + 1]]] for state in frontier)
            frontier = {state for start, end in spans for state in choices.successor[start:end].tolist()} - seen
            seen = seen | frontier
            if len(frontier) > 150:
                return True
    return False
