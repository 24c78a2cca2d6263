"""Starting a study. All is checked before a model is asked, and nothing is written until it has answered."""

from contextlib import closing
from pathlib import Path
from typing import Any

from dynallm.agents.dyna_trust import FIRST_CHECK, TrustOptions
from dynallm.agents.naming import name_of
from dynallm.errors import UserError
from dynallm.study.appending import append
from dynallm.study.consulting import asking, first_told, name_of_model, stored
from dynallm.study.folder import PROBLEM, check_free, located, write_problem
from dynallm.study.log import read_log
from dynallm.study.problem import Problem
from dynallm.study.problem_file import keys_in
from dynallm.study.prohibitions import with_prohibitions
from dynallm.study.setup import DEFAULT_AGENT, Setup
from dynallm.study.sourcing import text_of
from dynallm.study.store import Store

PROBLEM_KEYS = ("gamma", "max_steps", "description")


def create(
    folder: Path, source: Any, agent: str | type | None, options: dict[str, Any], log: Any, update: bool
) -> bool:
    """Does the work of `Study.create`. An update that names no agent keeps the old one, with its model and options.

    Returns whether a run would by now have checked the model's programs against its steps.
    """
    if (old := check_free(folder, source, update)) and agent is None:
        kept = {key: old[key] for key in ("seed", "briefing", "model")} | old["options"] | (old["model_options"] or {})
        agent, options = old["agent"], kept | options
    changes = {key: options.pop(key) for key in PROBLEM_KEYS if key in options}
    model, briefing = options.pop("model", None), options.pop("briefing", None)
    setup = Setup.chosen(name_of(agent or DEFAULT_AGENT), options, name_of_model(model), briefing)
    text, name, drafted_from = text_of(located(source, ".toml"), changes)
    try:
        problem = Problem(keys_in(text, name), name, briefing)
        setup.check_room(problem.allowed.size)
    except UserError as error:
        if drafted_from is None or old:
            raise
        write_problem(folder, text)
        again = f"dynallm study init {folder / PROBLEM} {folder} --log LOG"
        raise UserError(f"{error} The draft is in {folder / PROBLEM}. Edit it, and run `{again}`.") from None
    if rules := getattr(setup.settings, "rules", None):
        text = with_prohibitions(text, problem, rules)
        problem = Problem(keys_in(text, name), f"{name}, with the `never` rules of {rules}", briefing)
    readings = [read_log(problem, each) for each in (drafted_from, located(log, ".csv")) if each is not None]
    if old:
        with closing(Store(folder)) as store, store.transaction():
            store.rows(problem)
    with asking(setup, model, folder) as ask:
        told = first_told(setup, problem.briefing, ask)
    with closing(Store(folder, new=True)) as store, store.transaction(writing=True):
        if store.fact("setup") and not update:
            raise UserError(f"Another dynallm has just made a study in {folder}.")
        store.note("setup", setup.stored())
        store.note("told", told and stored(told, problem.briefing))
        store.note("problem", text)
        for reading in readings:
            append(store, problem, reading, False, lambda: store.rows(problem))
        steps = store.last().until
    write_problem(folder, text)
    own = setup.settings
    asked = isinstance(own, TrustOptions) and own.revisions and own.answers == "model" and not own.rules
    return bool(asked and told and told.beliefs and steps >= FIRST_CHECK)
