"""What a running app holds: its files, every analysis that a page has shown, and recent results."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from fitline.app.analysis import Analysis, DataFile, key_of
from fitline.app.analysis_file import is_analysis, read_analysis
from fitline.app.calls import Call
from fitline.app.jobs import Jobs
from fitline.app.memo import Memo
from fitline.errors import FitlineError, quoted

_READINGS = 3  # each can hold a file's columns in memory
_LONGEST_NAME = 60  # in letters, of up to four bytes each


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder, self.jobs, self.readings = folder, Jobs(), Memo(_READINGS)
        self.analyses: dict[str, Analysis] = {}
        self.latest: dict[DataFile | None, tuple[str, str]] = {}  # for each file, its analysis and screen
        self.downloads: dict[str, tuple[Call, str]] = {}  # each with the version of its data

    def keep(self, analysis: Analysis, screen: str) -> str:
        self.analyses[key := key_of(analysis)] = analysis
        self.latest.pop(analysis.file, None)
        self.latest[analysis.file] = key, screen
        return key

    def new_file(self, name: str) -> DataFile:
        """A private place for it, under its own name as far as every system allows."""
        name = re.split(r"[/\\]", name)[-1]
        safe = re.sub(r'[\x00-\x1f<>:"|?*\ud800-\udfff]', "_", name)[-_LONGEST_NAME:].rstrip(". ") or "data"
        return DataFile(name or safe, Path(tempfile.mkdtemp(dir=self.folder), safe))

    def opening(self, file: DataFile, current: Analysis, keeps_choices: bool = False) -> Analysis:
        """A saved analysis is applied to the current data, and data to an analysis that waits for some."""
        try:
            if is_analysis(file.path):
                return replace(read_analysis(file.path), file=current.file)
        except OSError as error:
            raise FitlineError(f"Cannot read {quoted(file.title)}: {error.strerror}.") from None
        return replace(current, file=file) if keeps_choices or current.file is None else Analysis(file)

    def close(self) -> None:
        self.jobs.close()
