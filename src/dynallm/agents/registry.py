"""The agents by name."""

from dynallm.agents import classical, dyna_llm, dyna_llm_thesis, dyna_trust, planners
from dynallm.agents.agent import Agent

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MEDIUM_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
# These agents ask a model at every step. The thesis gives them a shorter design, and they get the quickest model.
EVERY_STEP = {"seeds": 10, "steps": 301, "model": SMALL_MODEL}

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
    "planner": Agent("Counts, optimism and planning to convergence.", planners.PlannerOptions, planners.planner),
    "planner-offset": Agent(
        "The planner, which also generalises each action's effect across states.",
        planners.PlannerOptions,
        planners.planner_offset,
        lacks=planners.lacks_features,
    ),
    "dyna-llm-thesis": Agent(
        "Dyna with a language model as the world model, as the thesis published it.",
        dyna_llm_thesis.ThesisOptions,
        dyna_llm_thesis.dyna_llm_thesis,
        EVERY_STEP,
        dyna_llm_thesis.lacks,
    ),
    "dyna-llm": Agent(
        "The same with a short prompt and scored outcomes.", classical.DynaOptions, dyna_llm.dyna_llm, EVERY_STEP
    ),
    "dyna-trust": Agent(
        "The offset planner, guided by what a language model reads in the description, as far as that proves right.",
        dyna_trust.TrustOptions,
        dyna_trust.dyna_trust,
        {"model": DEFAULT_MODEL},
        dyna_trust.lacks,
    ),
}
