"""The files beside a study's log."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dynallm.errors import UserError
from dynallm.files.writing import write_sheet
from dynallm.study.store import FILE, Store, Tell

if TYPE_CHECKING:
    from dynallm.study.view import View

PROBLEM, LOG, POLICY, PAGE, CACHE, UNDONE = "problem.toml", "log.csv", "policy.csv", "report.html", ".cache", "undone"
EXAMPLE = Path(__file__).with_name("example")


def located(source: Any, suffix: str) -> Any:
    """Returns the package's own problem file or log for the name "example", and anything else as it is."""
    return EXAMPLE.with_suffix(suffix) if isinstance(source, str | Path) and str(source) == "example" else source


def check_free(folder: Path, problem: Any, update: bool) -> dict[str, Any] | None:
    """Refuses a folder in which a new study would overwrite something. Returns the setup of any that it holds."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give the problem first, and then a folder for the study.")
    if (folder / FILE).exists() and (folder / FILE).stat().st_size:
        with closing(Store(folder)) as store:
            held, steps = store.fact("setup"), store.last().until
        if held and not update:
            raise UserError(
                f"{folder} already holds a study, with {steps:,} steps. To change its problem, edit its {PROBLEM}. "
                "To replace its problem, agent and model and keep its log, add --update."
            )
        if held:
            return dict(held)
    own = Path(problem).expanduser().resolve() if isinstance(problem, str | Path) else None
    for name in PROBLEM, POLICY, PAGE:
        if (folder / name).exists() and (folder / name).resolve() != own:
            raise UserError(f"A study would overwrite {folder / name}. Choose a new or empty folder.")
    return None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write, which then takes the place of another at once."""
    partial = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror}. Check the disk, and close the file elsewhere."
        ) from error


def write_problem(folder: Path, text: str) -> None:
    """Writes the problem file that a user may edit."""
    with replacing(folder / PROBLEM) as path:
        path.write_bytes(text.encode())


def write_policy(folder: Path, view: View) -> None:
    """Writes the action for each state. A measurement is given by its bin, as [0, 10)."""
    problem, names = view.problem, view.problem.actions.labels
    columns = []
    for each, codes in zip(problem.variables, problem.codes.T.tolist(), strict=True):
        values = problem.labels[each.name] if each.name in problem.bins else each.values
        columns.append([values[code] for code in codes])
    with replacing(folder / POLICY) as path:
        write_sheet(path, [*problem.scales, "action"], zip(*columns, (names[at] for at in view.policy), strict=True))


def write_log(folder: Path, store: Store) -> Path | None:
    """Writes all steps. A file of that name that a user wrote or edited is kept, and its new path returned."""
    target, record, kept = folder / LOG, folder / CACHE / "log.sha256", None
    with replacing(target) as path, replacing(record) as digest:
        write_sheet(path, *store.listing())
        digest.write_bytes(_digest(path))
        if target.exists() and _digest(target) not in (digest.read_bytes(), record.exists() and record.read_bytes()):
            kept = target.rename(_unused(folder, "your-log"))
    return kept


def write_undone(folder: Path, store: Store, tell: Tell) -> Path:
    """Saves the steps of the last tell as a log."""
    with replacing(target := _unused(folder / UNDONE, "steps")) as path:
        write_sheet(path, *store.listing(tell.until - tell.steps))
    return target


def _unused(folder: Path, stem: str) -> Path:
    return next(path for number in count(1) if not (path := folder / f"{stem}-{number}.csv").exists())


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
