"""Practice episodes in the count model, which cost no real steps."""

from dynallm.compiled import Ints, kernel
from dynallm.learning.experience import Experience, replay
from dynallm.learning.temporal_difference import QLearner, q_learning
from dynallm.mdp.sampling import below


@kernel
def practise(memory: QLearner, experience: Experience, starts: Ints, length: int) -> int:
    """Walks at random among tried pairs from each start, learns from every step, and returns how many it took."""
    taken, random = 0, memory.core.random
    for state in starts:
        for _ in range(length):
            tried = action = 0
            for each in range(memory.core.q.shape[1]):
                if experience.pairs[state, each].visits:
                    tried += 1
                    action = each if below(random, tried) == 0 else action
            if not tried:
                break
            seen = replay(experience, state, action, random)
            q_learning(memory, seen)
            taken, state = taken + 1, seen.next_state
            if seen.terminated:
                break
    return taken
