"""Q-learning on gymnax's FrozenLake under jit, vmap and scan. Prints the seconds to compile and to run.

gymnax needs an older Gymnasium than dynallm does, so `make bench` gives this file an environment of its own.
"""

import sys
import time

import gymnax
import jax
import jax.numpy as jnp

SEEDS, STEPS = map(int, sys.argv[1:])
env, params = gymnax.make("FrozenLake-misc")


def train(key):
    def step(carry, key):
        q, state, inner = carry
        explores, picks, moves = jax.random.split(key, 3)
        eligible = (q[state] == q[state].max()) | (jax.random.uniform(explores) < 0.1)
        action = jnp.argmax(jax.random.uniform(picks, (4,)) + eligible)
        following, inner, reward, ended, _, info = env.step(moves, inner, action, params)
        target = reward + 0.99 * (1 - ended) * q[info["final_observation"]].max()
        return (q.at[state, action].add(0.1 * (target - q[state, action])), following, inner), None

    return jax.lax.scan(step, (jnp.zeros((16, 4)), *env.reset(key, params)), jax.random.split(key, STEPS))[0][0]


keys, started = jax.random.split(jax.random.key(0), SEEDS), time.perf_counter()
compiled = jax.jit(jax.vmap(train)).lower(keys).compile()
ready = time.perf_counter()
assert compiled(keys).block_until_ready().max() > 0.1
print(ready - started, time.perf_counter() - ready)
