"""`dynallm.demo`, `dynallm.compare` and `dynallm.reproduce`: ready-made experiments."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dynallm.agents import agent_named
from dynallm.agents.registry import LARGE_MODEL, MEDIUM_MODEL, SMALL_MODEL
from dynallm.api.probing import THESIS_WORLDS
from dynallm.api.running import ModelLike, execute
from dynallm.errors import UserError
from dynallm.experiment.conditions import load_worlds
from dynallm.experiment.parameters import Execution
from dynallm.experiment.spec import make_spec, merged, split
from dynallm.lm.options import ModelOptions
from dynallm.report.results import Results
from dynallm.worlds import WorldLike

THESIS_AGENTS = ("q-learning", "dyna-q", "dyna-llm-thesis", "dyna-llm")
DEMO_WORLD = "smithy"
COMPARED_WORLDS = ("workshop", "household")
PLAIN: dict[str, dict[str, Any]] = {"planner-offset": {}, "planner-search": {}, "planner": {}}
METHODS: dict[str, dict[str, Any]] = {
    "llm-reward": {"signal": ["score", "similarity"]},
    "plan-shaping": {"plan": ["whole", "partial"]},
    "reward-program": {},
    "llm-policy": {"reasoning": ["direct", "chain", "tree", "graph"]},
    **{name: {} for name in ("rafa", "saycan", "lagr-seq", "warm-start", "llm-features", "advice")},
    **{name: {} for name in ("dyna-program", "envgen", "dyna-trust+warm-start")},
}
# Mean returns from Scheerder's published runs: 40 of each classical agent, and 10 of Dyna-LLM with TinyLlama.
PUBLISHED = [
    ("shortcut", "Q-learning", 600, -97.6),
    ("shortcut", "Dyna-Q", 300, -8.8),
    ("shortcut", "Dyna-LLM with TinyLlama", 300, -283),
    ("windy-shortcut", "Q-learning", 600, -125),
    ("windy-shortcut", "Dyna-Q", 600, -62.6),
    ("windy-shortcut", "Dyna-LLM with TinyLlama", 300, -429),
]


def demo(out: str | Path | None = None, **parameters: Any) -> Results:
    """Compares `dyna-trust` with the best agents without a model, and then runs the thesis's, in a few minutes.

    It takes the parameters of `run`, but for the worlds and agents. A `model` takes the place of each agent's default.
    """
    given, how = _options({"out": out, **parameters})
    planners = {
        "world": DEMO_WORLD,
        "agent": ("dyna-trust", "planner-offset", "planner", "psrl", "r-max", "ucbvi"),
        "set": merged({"seeds": 10, "steps": 1500, "eval_every": 5, "eval_growth": 0.1}, given),
    }
    thesis = {
        "world": THESIS_WORLDS[0],
        "agent": ("dyna-q", "q-learning", "dyna-llm", "dyna-llm-thesis"),
        "set": merged({"dyna-llm-thesis": {"seeds": 1, "steps": 10, "eval_every": 5}}, given),
    }
    remark = (
        f"{DEMO_WORLD} is one of the worlds that dyna-trust was tuned on; docs/results.md has the others. "
        "dyna-llm-thesis takes seconds for every step, so the demo gives it one seed and 10 steps: enough to show "
        "its cost, not how it learns. dynallm reproduce runs it in full."
    )
    return execute("demo", [make_spec(None, each) for each in (planners, thesis)], how, {"remark": remark})


def compare(
    world: WorldLike | Sequence[WorldLike] | None = None,
    agent: str | Sequence[str] | None = None,
    model: ModelLike | None = None,
    **parameters: Any,
) -> Results:
    """Runs each way of using a model, its control, and the agents without one. See `Results.comparison`.

    Args:
        world: The worlds. By default the held-out common-sense worlds.
        agent: The methods. By default all that suit every world, in all their forms.
        model: A name, a folder or a `LanguageModel`.
        **parameters: The other parameters of `run`.
    """
    asked = make_spec(None, {"world": COMPARED_WORLDS if world is None else world, "agent": agent})
    given, how = _options({"model": model, **parameters})
    worlds = load_worlds(asked.world, given)

    def unsuited(name: str) -> str | None:
        own = agent_named(name)
        return next(filter(None, (own.lacks(each.briefing, own.options()) for each in worlds)), None)

    left_out = {
        name: lack.partition(". Use")[0]
        for name in (*(() if asked.agent else METHODS), *PLAIN)
        if (lack := unsuited(name))
    }
    chosen: dict[str, dict[str, Any]] = {name: {} for name in asked.agent} or METHODS
    agents = {name: options for name, options in (PLAIN | chosen).items() if name not in left_out}
    for name, options in list(agents.items()):
        # Methods that steer one learner share its runs as their control, unless one has options of its own.
        agent_of = agent_named(name)
        if shared := agent_of.control if name not in given else None:
            agents |= {control: {} for each in worlds if (control := shared(each.briefing)) not in agents}
        controls = {"control": [False, True]} if "control" in agent_of.options.model_fields and not shared else {}
        agents[name] = {key: value for key, value in (options | controls).items() if key not in given}
    options = merged({"seeds": 10, "steps": 3000, "eval_every": 5, "eval_growth": 0.02, **agents}, given)
    spec = make_spec(None, {"world": asked.world, "agent": list(agents), "set": options})
    causes = {lack: [name for name in left_out if left_out[name] == lack] for lack in left_out.values()}
    remark = " ".join(f"Left out, for want of {lack}: {', '.join(names)}." for lack, names in causes.items())
    return execute("compare", [spec], how, {"remark": remark} if remark else {})


def reproduce(
    model: ModelLike | Sequence[ModelLike] | None = None,
    *,
    quick: bool = False,
    **parameters: Any,
) -> Results:
    """Runs both experiments of the thesis with its settings, and answers its research questions.

    Args:
        model: The models. By default the main experiment uses SmolLM2-135M, and the probe all three sizes of SmolLM2.
        quick: A smaller design that takes minutes, where the full one takes hours on a CPU.
        **parameters: The other parameters of `run`.
    """
    given, how = _options({"model": model, **parameters})
    thesis: dict[str, Any] = {"numbering": "old", **({"seeds": 2, "steps": 16} if quick else {})}
    options = merged({"evaluation": "rollouts", "dyna-llm-thesis": thesis}, given)
    probe = {
        "world": THESIS_WORLDS,
        "model": model or (SMALL_MODEL, MEDIUM_MODEL, LARGE_MODEL),
        "style": ("thesis-old", "same-action") if quick else (),
        "questions": 36 if quick else 120,
        "set": {key: value for key, value in options.items() if key in ModelOptions.model_fields},
    }
    facts: dict[str, Any] = {"published": PUBLISHED}
    if quick:
        facts["remark"] = (
            "This is the quick design, not the thesis's: dyna-llm-thesis has 2 seeds of 16 steps for its 10 of 301, "
            "and the probe has 36 questions a world in two styles. Expect wide intervals."
        )
    spec = make_spec(None, {"world": THESIS_WORLDS, "agent": THESIS_AGENTS, "set": options})
    return execute("reproduce", [spec], how, facts, probe)


def _options(parameters: dict[str, Any]) -> tuple[dict[str, Any], Execution]:
    what, how = split(parameters)
    asked = make_spec(None, what)
    if asked.world or asked.agent:
        raise UserError("This design has its own worlds and agents. To choose them, use `run` or `compare`.")
    return asked.options, how
