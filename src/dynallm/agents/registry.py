"""The agents by name."""

from collections.abc import Sequence
from functools import partial

from dynallm.agents import advice, classical, dyna_llm, dyna_llm_thesis, dyna_trust, learners, planners
from dynallm.agents.agent import Agent
from dynallm.agents.composition import compose
from dynallm.agents.planner_search import planner_search
from dynallm.roles.decision import acting, lagr_seq, rafa, saycan
from dynallm.roles.decision.reasoning import ReasoningOptions, SearchOptions
from dynallm.roles.generator import envgen, world_coder
from dynallm.roles.information import features
from dynallm.roles.reward import goals, plans, programs
from dynallm.roles.role import Role, SituationOptions
from dynallm.settings import Settings

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MEDIUM_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
LARGE_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
# These agents ask a model at every step. The thesis gives them a shorter design, and they get the quickest model.
EVERY_STEP = {"seeds": 10, "steps": 301, "model": SMALL_MODEL}
PAIRS = "at most {:,} pairs"
# The agents that plan. Their runs are not those of version 1, which had another planner.
_planning = partial(
    Agent,
    lacks=planners.lacks_room,
    requirements=(PAIRS.format(planners.MAX_PAIRS),),
    offers=("actions", "potential", "practice"),
    version=2,
    replans=True,
)
_pooling = partial(
    _planning,
    lacks=planners.lacks_room_to_pool,
    requirements=(PAIRS.format(planners.MAX_POOLED_PAIRS),),
)
_baseline = partial(_planning, offers=("actions",), version=1)

AGENTS = {
    "q-learning": Agent("Learns action values from real steps alone.", classical.RateOptions, classical.q_learning),
    "sarsa": Agent("Learns the values of the exploring policy itself.", classical.RateOptions, classical.sarsa),
    "dyna-q": Agent("Q-learning, and replays from counts.", classical.DynaOptions, classical.dyna_q),
    "dyna-q-plus": Agent(
        "Dyna-Q with a bonus for old pairs, for worlds that change.", classical.DynaPlusOptions, classical.dyna_q_plus
    ),
    "prioritized-sweeping": Agent(
        "Replays where the error is largest.", classical.SweepingOptions, classical.prioritized_sweeping
    ),
    "r-max": _baseline("Takes what it has not tried enough to be best.", planners.RMaxOptions, planners.r_max),
    "ucbvi": _baseline("Plans on counts, with a confidence bonus.", planners.UcbviOptions, planners.ucbvi),
    "psrl": _baseline(
        "Follows the best policy of a world drawn from its posterior.", planners.PsrlOptions, planners.psrl
    ),
    "planner": _planning(
        "Plans on counts, with a bonus for their variance.", planners.PlannerOptions, planners.planner
    ),
    "planner-offset": _pooling(
        "The planner, with every hypothesis that needs no model.",
        planners.PlannerOptions,
        planners.planner_offset,
        offers=("actions", "potential", "practice", "beliefs"),
    ),
    "planner-search": _pooling(
        "The same, with the search for a first prize that the roles steer.",
        planners.PlannerOptions,
        planner_search,
        offers=(),
    ),
    "dyna-llm-thesis": Agent(
        "Dyna with a language model as the world model, as the thesis published it.",
        dyna_llm_thesis.ThesisOptions,
        dyna_llm_thesis.dyna_llm_thesis,
        EVERY_STEP,
        dyna_llm_thesis.lacks,
        requirements=("a plain grid, or a template",),
    ),
    "dyna-llm": Agent(
        "The same with a short prompt and scored outcomes.", classical.DynaOptions, dyna_llm.dyna_llm, EVERY_STEP
    ),
    "dyna-trust": _pooling(
        "The planner, which also weighs each part of the simulators that a language model writes.",
        dyna_trust.TrustOptions,
        dyna_trust.dyna_trust,
        {"model": DEFAULT_MODEL},
        lacks=dyna_trust.lacks,
        asks=lambda options: not options.rules,
    ),
    "advice": _pooling(
        "The planner with rules, from advice in words or from a file that you edit.",
        advice.AdviceOptions,
        advice.advice,
        {"model": DEFAULT_MODEL},
        lacks=advice.lacks,
        asks=lambda options: not options.rules,
        version=4,
        control=lambda briefing: "planner-offset",
    ),
}
BEST = _planning(
    "The best learner that the world allows.",
    planners.PlannerOptions,
    learners.best,
    lacks=lambda briefing, options: None,
    requirements=(),
)

ROLES = {
    "llm-reward": Role(
        "The model suggests goals for the present state, and achieving one is rewarded.",
        goals.GoalOptions,
        goals.llm_reward,
        "potential",
    ),
    "plan-shaping": Role(
        "Shapes along the model's subgoals, which the learner's own model checks.",
        plans.PlanOptions,
        plans.plan_shaping,
        "potential",
    ),
    "reward-program": Role(
        "The model writes rewards as code, and revises them from the statistics of training.",
        programs.ProgramOptions,
        programs.reward_program,
        "potential",
        lacks=programs.lacks,
        requirements=(f"at most {programs.MAX_STATES:,} states",),
    ),
    "saycan": Role(
        "Takes the action that the model finds useful and experience finds possible.",
        saycan.SayCanOptions,
        saycan.saycan,
        "actions",
    ),
    "lagr-seq": Role(
        "The model completes a partial solution, and a second learner decides when to ask.",
        SituationOptions,
        lagr_seq.lagr_seq,
        "actions",
    ),
    "warm-start": Role("The model plays the first episodes.", acting.WarmStartOptions, acting.warm_start, "actions"),
    "rafa": Role(
        "The model proposes, predicts and values a shallow tree, and is told of its surprises.",
        SearchOptions,
        rafa.rafa,
        "actions",
    ),
    "dyna-program": Role(
        "The model writes one simulator, and repairs it until it explains the data and can reach a reward.",
        world_coder.WorldCoderOptions,
        world_coder.dyna_program,
        "beliefs",
        "planner-offset",
    ),
    "envgen": Role(
        "The model writes practice worlds for the actions that the learner has not mastered.",
        envgen.EnvGenOptions,
        envgen.envgen,
        "practice",
    ),
    "llm-features": Role(
        "The frozen model sums up each state or history, and the learner pools over similar summaries.",
        features.FeatureOptions,
        features.llm_features,
        "beliefs",
        "planner-offset",
        features.lacks,
        (f"at most {features.MAX_VALUES:,} values",),
    ),
}


def with_roles(learner: Agent, name: str | None, roles: Sequence[Role]) -> Agent:
    """Returns the agent in which roles steer a learner, which has no name if it is `BEST`.

    It asks the learner's model, or else the default one.
    """
    summary, defaults = " ".join(role.summary for role in roles), {"model": DEFAULT_MODEL, **learner.defaults}
    return compose(learner, roles, summary, defaults, lambda briefing: name or learners.name_of_best(briefing))


AGENTS["llm-policy"] = compose(
    Agent("", Settings, learners.follower),
    [Role("", ReasoningOptions, acting.llm_policy, "actions")],
    "The model picks every action, and no values are learned.",
    {"model": DEFAULT_MODEL},
)
AGENTS |= {
    name: with_roles(AGENTS[role.learner] if role.learner else BEST, role.learner, [role])
    for name, role in ROLES.items()
}
