"""`dynallm.probe`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dynallm.agents.registry import DEFAULT_MODEL
from dynallm.api.running import ModelLike, finish, results_folder
from dynallm.assessment.probe import ProbeSpec, plan_probes, run_probes
from dynallm.experiment.folder import default_folder
from dynallm.experiment.models import Models
from dynallm.lm.client import Budget
from dynallm.report.results import Results
from dynallm.worlds import WorldLike

THESIS_WORLDS = ("shortcut", "windy-shortcut")


def probe(
    world: WorldLike | Sequence[WorldLike] = THESIS_WORLDS,
    model: ModelLike | Sequence[ModelLike] = DEFAULT_MODEL,
    *,
    style: str | Sequence[str] = (),
    questions: int = 120,
    seed: int = 0,
    base_url: str | None = None,
    set: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    report: bool = True,
    cache: bool = True,
    max_calls: int | None = None,
    max_tokens: int | None = None,
    progress: bool = True,
) -> Results:
    """Measures how well models predict next states, beside two baselines. The summary is the result's `probe`.

    Args:
        world: Worlds with a table.
        model: Models.
        style: Prompt styles. By default all that suit each world.
        questions: Questions a world, a third of each type, rounded up to whole histories of 12.
        seed: The seed of the histories and questions.
        base_url: An OpenAI-compatible server.
        set: Options of the models, such as `dtype`.
        out: The results folder.
        report: Whether to write `report.html`.
        cache: Whether to use the user's answer cache.
        max_calls: Stop before more questions than this reach a model.
        max_tokens: Stop before a model is billed for more tokens than this.
        progress: Whether to show progress bars on standard error.
    """
    options = {**(set or {}), **({"base_url": base_url} if base_url else {})}
    given = {"world": world, "model": model, "style": style, "questions": questions, "seed": seed, "set": options}
    with Models(Budget(max_calls, max_tokens), cache) as models:
        probes = plan_probes(ProbeSpec.parse(given, "The probe"), models)
        folder = Path(out).expanduser() if out else default_folder("probe", [each.definition for each in probes])
        with results_folder(folder) as store:
            run_probes(probes, store, folder, models, progress)
            return finish(folder, store, report)
