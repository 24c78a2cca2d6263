"""Output files that a user names."""

import os
from pathlib import Path

from dynallm.errors import UserError


def check_output(file: str | Path, header: str | None = None) -> Path:
    """Returns a path that can be written. With a `header`, an existing file is replaced only if it starts with it."""
    path = Path(file).expanduser()
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise UserError(f"Cannot write {path}. Name a file in a folder that exists and that you may write to.")
    if header and path.is_file() and path.stat().st_size:
        with path.open("rb") as existing:
            if existing.read(len(header)) != header.encode():
                raise UserError(f"{path} exists and holds something else. Choose another name.")
    return path
