"""Ask and tell."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from dynallm.compiled import Floats, sources_digest
from dynallm.errors import UserError
from dynallm.files.arrays import save_arrays
from dynallm.files.sources import is_frame
from dynallm.files.text import read_text
from dynallm.lm import LanguageModel
from dynallm.study.answers import Reply, answer, counted
from dynallm.study.appending import append
from dynallm.study.drafting import DRAFTED
from dynallm.study.folder import CACHE, PROBLEM, located, write_problem, write_undone
from dynallm.study.log import Log, Rows, read_log, read_states, read_step
from dynallm.study.outlook import Outlook
from dynallm.study.problem import Problem
from dynallm.study.problem_file import keys_in
from dynallm.study.store import FILE, Store, Tell
from dynallm.worlds.world_file import MAX_TOML_BYTES

if TYPE_CHECKING:
    from dynallm.study.view import View

Model = str | Path | LanguageModel
OUTLOOK = "outlook.npz"


class _Loaded(NamedTuple):
    """All of a study but its log. `basis` is a digest of it."""

    basis: str
    text: str
    problem: Problem
    setup: dict[str, Any]
    told: dict[str, Any] | None


class Study:
    """A real process, its log, and an agent that advises on it. Make one with `create` or `open`.

    Every call reads the folder anew, so any number of processes may share it, and there is nothing to close.
    """

    def __init__(self, folder: str | Path, agent: type | None = None) -> None:
        self.folder, self._class = Path(folder).expanduser().absolute(), agent
        self._shown = Path(folder) / PROBLEM
        self._loaded: _Loaded | None = None
        self._rows: tuple[str, Tell, Rows] | None = None
        self._outlook: Outlook | None = None

    @classmethod
    def create(
        cls,
        problem: Any,
        folder: str | Path,
        *,
        agent: str | type | None = None,
        model: Model | None = None,
        briefing: str | None = None,
        base_url: str | None = None,
        set: Mapping[str, Any] | None = None,
        description: str | None = None,
        log: Any = None,
        update: bool = False,
    ) -> Self:
        """Starts a study in a folder. An agent with a model asks it now, and never again unless told to `revise`.

        Args:
            problem: A problem file, or its keys as a dictionary; any world, of which only the briefing is used; or a
                log, from which the problem file is drafted.
            folder: Where to keep it.
            agent: A name, or a class with `act`, `observe` and `policy`. By default `dyna-trust`.
            model: A name, a folder or a `LanguageModel`.
            briefing: The name of the description to tell the model, or "none".
            base_url: An OpenAI-compatible server.
            set: The options of the agent and the model, and `seed`, `gamma` and `max_steps`.
            description: The process in words, in place of the problem's own.
            log: A log to tell at once.
            update: Whether the folder may hold a study already. Its log is then kept, and all else is replaced.
        """
        from dynallm.study.creating import create

        named = {"model": model, "briefing": briefing, "base_url": base_url, "description": description}
        options = dict(set or {}) | {key: value for key, value in named.items() if value is not None}
        study, given = cls(folder, agent if isinstance(agent, type) else None), options.get("model")
        if create(Path(folder).expanduser(), problem, agent, options, log, update):
            study.revise(given)
        return study

    @classmethod
    def open(cls, folder: str | Path, agent: type | None = None) -> Self:
        """Opens a study. No model is needed. `agent` is the study's own class, where that cannot be imported."""
        study = cls(folder, agent)
        with study._store():
            return study

    @property
    def problem(self) -> Problem:
        """The problem, as its file now states it."""
        with self._store() as store:
            return self._load(store).problem

    @property
    def transitions(self) -> int:
        """The steps in the log."""
        with self._store() as store:
            return store.last().until

    def summary(self) -> Reply:
        """Says what the study holds."""
        with self._store() as store:
            loaded, steps = self._load(store), store.last().until
        problem, setup, drafted = loaded.problem, loaded.setup, loaded.text.startswith(DRAFTED)
        (states, actions), programs = problem.allowed.shape, len(loaded.told["programs"]) if loaded.told else 0
        sentence = (
            f"{self._shown.parent} has {counted(states, 'state')}, {counted(actions, 'action')} and "
            f"{counted(steps, 'step')}, with gamma = {problem.gamma:g} and "
            f"{'no time limit' if problem.unending else f'max_steps = {problem.horizon}'}. "
            f"Its agent is {setup['agent']}"
        ) + (f", with {counted(programs, 'program')}." if loaded.told else ".")
        return Reply(
            problem=str(self.folder / PROBLEM),
            drafted=drafted,
            agent=setup["agent"],
            model=setup["model"],
            programs=programs,
            states=states,
            transitions=steps,
            sentence=sentence + f" Check the draft in {self._shown}." * drafted,
        )

    def tell(
        self,
        state: Any = None,
        action: Any = None,
        reward: Any = None,
        next_state: Any = None,
        terminated: bool = False,
        truncated: bool = False,
        *,
        log: Any = None,
        new: bool = False,
    ) -> Reply:
        """Stores one step or a whole log, and returns once it is on the disk. If any of it is wrong, none is stored.

        Args:
            state: A value for each variable, by name. Given alone, it is taken for `log`.
            action: The action that was taken, advised or not.
            reward: What it earned. A cost is negative.
            next_state: Where it led. A step that is `terminated` needs none.
            terminated: Whether the process really ended, so that nothing more could be earned.
            truncated: Whether the episode was merely cut short.
            log: A CSV, Excel or Parquet file, a data frame or a Minari dataset. Steps told before are skipped.
            new: Counts every step of the log, even if it looks like one that was told before.
        """
        step = [each is not None for each in (action, reward, next_state)] + [terminated, truncated]
        if log is None and not any(step) and not isinstance(state, Mapping):
            state, log = None, state
        if log is not None and (state is not None or any(step)):
            raise UserError("Tell either a log or a single step, not both at once.")
        with self._store() as store:
            loaded = self._load(store)
        if log is None:
            reading = read_step(loaded.problem, state, action, reward, next_state, terminated, truncated)
        else:
            reading = read_log(loaded.problem, located(log, ".csv"))
        with self._store(writing=True) as store:
            if store.fact("problem") != loaded.text:
                store.note("problem", loaded.text)
            return append(store, loaded.problem, reading, new, lambda: self._all_rows(store, loaded))

    def undo(self) -> Reply:
        """Takes back the last tell that stored anything. Its steps are saved as a log in the folder `undone`."""
        with self._store(writing=True) as store:
            if not (last := store.last()).steps:
                raise UserError(f"The log in {self.folder} is empty, so there is nothing to undo.")
            saved = write_undone(self.folder, store, last)
            store.remove(last)
        origin = {None: "told singly", "": "from a data frame"}.get(last.source, f"from {last.source}")
        left, copy = last.until - last.steps, self._shown.parent / saved.relative_to(self.folder)
        sentence = f"Took back {counted(last.steps, 'step')} {origin} at {last.time}. The log has {left:,}."
        return Reply(
            removed=last.steps, transitions=left, saved=str(saved), sentence=f"{sentence} A copy is in {copy}."
        )

    def ask(self, state: Any, elapsed: int = 0) -> Any:
        """Returns a `Reply` that says what to do in a state, or a list of them for several. It changes nothing.

        Args:
            state: A value for each variable, by name; or a list, a data frame or the path of a table of such states.
            elapsed: In a problem with `max_steps`, the steps that this episode has already taken.
        """
        with self._store() as store:
            loaded = self._load(store)
            problem, last = loaded.problem.after(elapsed), store.last()
            several = isinstance(state, list | tuple | Path) or is_frame(state)
            numbers = read_states(problem, state) if several else problem.numbers(state, "The state")[None]
            basis = f"{loaded.basis}-{problem.horizon}"
            outlook, later = self._kept(store, problem, basis, last)
            rows = None if outlook and len(outlook.action) else self._all_rows(store, loaded)
        view = rows and self._view(loaded._replace(problem=problem), rows)
        if outlook is None:
            assert view is not None
            outlook = self._outlook = Outlook.of(view, basis, last.token)
            save_arrays(self.folder / CACHE / OUTLOOK, outlook._asdict())
        replies = _answers(problem, outlook, later, view, numbers)
        return replies if several else replies[0]

    def view(self) -> View:
        """Returns the study as it is now: its log, its agent, and all that they imply."""
        with self._store() as store:
            loaded = self._load(store)
            rows = self._all_rows(store, loaded)
        return self._view(loaded, rows)

    def revise(self, model: Model | None = None) -> Reply:
        """Asks the model again: for new programs if the problem's words have changed, and for corrections if the log
        contradicts those that it wrote. The old programs stay, and the log weighs them all."""
        from dynallm.study.consulting import asking, revision, stored

        view, loaded = self.view(), self._loaded
        if not (view.told and loaded and loaded.told and view.model):
            raise UserError(
                "This study has no model. Give it one with `dynallm study init --update --agent dyna-trust`."
            )
        with asking(view.setup, model, self.folder, stored=True) as ask:
            told = revision(view.setup, view.problem, view.log, loaded.told, ask)
        with self._store(writing=True) as store:
            store.note("told", stored(told, view.problem.briefing))
        added = len(told.beliefs) - len(view.told.beliefs)
        sentence = f"The model added {counted(added, 'program')}." if added else "No program was added."
        return Reply(added=added, programs=len(told.beliefs), sentence=f"{sentence} The study has {len(told.beliefs)}.")

    def __repr__(self) -> str:
        return f"Study.open({str(self.folder)!r})"

    @contextmanager
    def _store(self, writing: bool = False) -> Iterator[Store]:
        missing = UserError(f"{self._shown.parent} holds no study. Start one with `dynallm study init`.")
        if not (self.folder / FILE).is_file():
            raise missing
        with closing(Store(self.folder)) as store, store.transaction(writing):
            if not store.fact("setup"):
                raise missing
            yield store

    def _load(self, store: Store) -> _Loaded:
        """Reads what may have been edited since the last call. A lost problem file is put back."""
        if not (path := self.folder / PROBLEM).exists():
            write_problem(self.folder, store.fact("problem"))
        text, chosen, told = read_text(path, MAX_TOML_BYTES), store.fact("setup"), store.fact("told")
        basis = hashlib.sha256(json.dumps([text, chosen, told, _release()]).encode()).hexdigest()
        if not (loaded := self._loaded) or loaded.basis != basis:
            problem = Problem(keys_in(text, str(self._shown)), str(self._shown), chosen["briefing"])
            problem.name = problem.name or self.folder.name
            loaded = self._loaded = _Loaded(basis, text, problem, chosen, told)
        return loaded

    def _view(self, loaded: _Loaded, rows: Rows) -> View:
        from dynallm.study.view import View  # Most calls need no agent, and importing one takes most of a second.
        from dynallm.worlds.simulation.keeping import keeping_paths

        with keeping_paths(self.folder / CACHE / "-".join(["paths", *_release()])):
            return View.of(loaded.problem, rows, loaded.setup, loaded.told, self._class)

    def _all_rows(self, store: Store, loaded: _Loaded) -> Rows:
        last, (basis, read, rows) = store.last(), self._rows or (None, None, None)
        if rows and read and basis == loaded.basis and store.holds(read.token, read.until):
            rows = rows if read == last else rows.then(store.rows(loaded.problem, read.until))
        else:
            rows = store.rows(loaded.problem)
        self._rows = loaded.basis, last, rows
        return rows

    def _kept(self, store: Store, problem: Problem, basis: str, last: Tell) -> tuple[Outlook | None, Log | None]:
        """Returns an outlook that still holds, if there is one, and the steps told since it was made."""
        for saved in False, True:
            kept = Outlook.load(self.folder / CACHE / OUTLOOK) if saved else self._outlook
            if kept and kept.basis == basis and kept.may_last(last.until) and store.holds(kept.token, int(kept.steps)):
                later = store.rows(problem, int(kept.steps)).indexed(problem)
                if kept.lasts_through(later, problem.gamma):
                    self._outlook = kept
                    return kept, later
        return None, None


@cache
def _release() -> list[str]:
    from importlib.metadata import version

    return [version("dynallm"), sources_digest()]


def _answers(problem: Problem, outlook: Outlook, later: Log | None, view: View | None, asked: Floats) -> list[Reply]:
    replies, steps = [], int(outlook.steps) + (len(later.state) if later else 0)
    for numbers, state in zip(asked, problem.states(asked).tolist(), strict=True):
        tried = outlook.visits[state]
        if later:
            tried = tried + np.bincount(later.action[later.state == state], minlength=len(tried))
        if len(outlook.action):
            action = int(outlook.action[state])
        else:
            assert view is not None
            action = view.learner.act(state, problem.allowed[state])
        replies.append(Reply(state=problem.values(numbers), **answer(problem, outlook, state, action, tried, steps)))
    return replies
