"""The agents that use a model, with an empty cache, and the thesis's step against plain `generate`.

python benchmarks/language_model.py [MODEL]
"""

import sys
import tempfile

import numpy as np
from tables import header, row, timed

import dynallm
from dynallm.agents.registry import SMALL_MODEL
from dynallm.lm.local import LocalModel

FULL_WINDOW, TIMED_STEPS = 37, 12


class Recorded(LocalModel):
    def generate(self, completions):
        self.latest = completions
        return super().generate(completions)


def run(folder, **design):
    return dynallm.run(out=tempfile.mkdtemp(dir=folder), cache=False, report=False, progress=False, **design)


def thesis_step(folder, name):
    model = Recorded(name)
    design = {"world": ["shortcut", "windy-shortcut"], "agent": "dyna-llm-thesis", "model": model}
    results = run(folder, **design, seeds=1, steps=FULL_WINDOW + TIMED_STEPS, eval_every=1)
    ours = np.mean([np.diff(series.seconds[0, FULL_WINDOW:-1]) for series in results.series()])
    network, tokenizer = LocalModel(name).loaded
    prompt = tokenizer(model.latest[0].prompt, return_tensors="pt").to(network.device)
    network.generate(**prompt, max_new_tokens=2, do_sample=False)
    plain, _ = timed(lambda: [network.generate(**prompt, max_new_tokens=50, do_sample=False) for _ in range(10)])
    header(
        f"A step with a full window ({prompt.input_ids.shape[1]} tokens, {network.dtype})", "Seconds", "Times faster"
    )
    row("Ten plain `generate` calls", f"{plain:.1f}", 1)
    row("`dyna-llm-thesis`, retries included", f"{ours:.2f}", f"{plain / ours:.1f}")


def whole_designs(folder, name):
    design = {"world": ["shortcut", "windy-shortcut"], "seeds": 10, "steps": 301}
    run(folder, **design | {"steps": 1}, agent=["dyna-llm", "dyna-trust"], model=name)  # Compiles.
    seconds, results = timed(lambda: run(folder, **design, agent=["dyna-llm", "dyna-q"], model=name))
    header("World", "Agent", "Mean return at step 300", "Seeds solved", "Calls", "Cache hits")
    for each in results.results:
        row(
            each["world"],
            each["agent"],
            f"{each['final_return']:.1f}",
            f"{each['solved']:.0%}",
            each["lm"]["calls"],
            each["lm"]["cache_hits"],
        )
    header("With an empty cache, loading included", "Seconds")
    row("`dyna-llm`: 2 worlds, 10 seeds, 301 steps", f"{seconds:.0f}")
    seconds, results = timed(lambda: run(folder, world="generated-2000", agent="dyna-trust"))
    row(
        f"`dyna-trust`, default model: a new world, 40 seeds ({results.results[0]['lm']['calls']} calls)",
        f"{seconds:.0f}",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for benchmark in (thesis_step, whole_designs):
            benchmark(scratch, sys.argv[1] if len(sys.argv) > 1 else SMALL_MODEL)
