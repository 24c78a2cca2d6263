"""The report: one HTML file that needs no network, and its figures as PNG and PDF."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import jinja2

from dynallm.experiment.folder import replacing
from dynallm.report import canvas
from dynallm.report.measures import Series
from dynallm.report.numbers import number_text
from dynallm.report.probing import research_answers
from dynallm.report.results import Results
from dynallm.report.section import Section

MOST_WORLDS_DRAWN = 8
# Figures are nearly all of a report's time and size, so a large study gets only the curves for its later worlds.
LARGE_STUDY_RUNS, LARGE_STUDY_DETAILED = 5000, 2


def write_report(sources: Sequence[Results], out: Path) -> Path:
    """Writes `report.html` and `figures/` into `out`. With several sources, each agent is marked with its folder."""
    groups: dict[tuple[str, str], list[Series]] = {}
    for source in sources:
        for stored in source.series():
            label = f"{stored.agent} ({source.out})" if len(sources) > 1 else stored.agent
            series = replace(stored, cell=replace(stored.cell, agent=label))
            groups.setdefault((series.cell.world, series.cell.definition["world digest"]), []).append(series)
    everything = [series for group in groups.values() for series in group]
    facts = sources[0].facts
    worlds = [Section(group, number, out / "figures") for number, group in enumerate(groups.values(), 1)]
    large = sum(len(series.seeds) for series in everything) >= LARGE_STUDY_RUNS
    with canvas.drawing():
        for index, world in enumerate(worlds[:MOST_WORLDS_DRAWN]):
            world.draw(details=not large or index < LARGE_STUDY_DETAILED)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["number"] = number_text
    page = environment.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8")).render(
        worlds=worlds,
        remarks=[source.facts["remark"] for source in sources if "remark" in source.facts],
        failures=[line for source in sources for line in source.facts.get("failures", ())],
        probe=[row for source in sources for row in source.probe],
        answers=research_answers(facts["probe"], everything) if "probe" in facts and everything else [],
        explanations=[each for source in sources for each in source.facts.get("explanations", ())],
        published=facts.get("published"),
        versions=facts.get("versions", []),
    )
    out.mkdir(parents=True, exist_ok=True)
    with replacing(out / "report.html") as file:
        file.write(page)
    return out / "report.html"
