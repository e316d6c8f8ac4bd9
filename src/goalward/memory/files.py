"""Markdown files that we write and people edit."""

from pathlib import Path

from goalward.system.disk import store


def markdown_files(folder: Path) -> list[Path]:
    """The folder's Markdown files, without the hidden copies that editors keep."""
    return sorted(file for file in folder.glob("[!.]*.md") if file.is_file())


def read(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace")


def write(file: Path, text: str) -> None:
    """Write a file whole or not at all, since a run may be reading."""
    store(file, text.encode(errors="replace"))
