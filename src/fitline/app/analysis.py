"""All that a user has chosen. A change makes a new analysis, so each page's address stays true."""

import glob
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fitline.results import files

Settings = Mapping[str, Any]
Entries = Mapping[str, list[str]]  # a form's fields, as the browser sends them
MOST_TRIED = 20


def key_of(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:20]


def given(settings: Settings) -> dict[str, Any]:
    """Without those that were left empty."""
    return {name: value for name, value in settings.items() if value not in (None, "", [], {})}


def without(settings: Settings, *names: str) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in names}


@dataclass(frozen=True)
class DataFile:
    name: str  # as commands and code give it
    path: Path

    @property
    def title(self) -> str:
        return Path(self.name).name

    def paths(self) -> list[Path]:
        """The name on the command line may be a folder or a pattern."""
        if self.path.exists():
            return sorted(self.path.rglob("*")) if self.path.is_dir() else [self.path]
        return sorted(map(Path, glob.glob(str(self.path), recursive=True)))

    def version(self) -> str:
        """It changes when the data on the disk does."""
        return key_of([(path, files.identity(path)) for path in self.paths()])


@dataclass(frozen=True)
class Plan:
    """A model to fit."""

    formula: str = ""
    kind: str = ""  # "linear" or a family; empty to follow the response
    options: Settings = field(default_factory=dict)
    steps: Mapping[str, int] = field(default_factory=dict)  # of the predictors that enter after the first

    @property
    def is_complete(self) -> bool:
        return not re.fullmatch(r"(?s)(.*~)?\s*", self.formula)


@dataclass(frozen=True)
class Analysis:
    file: DataFile | None = None
    made_with: str = ""  # the name of the data, in a saved analysis that has none yet
    reading: Settings = field(default_factory=dict)
    rows: Settings = field(default_factory=dict)
    plan: Plan = field(default_factory=Plan)
    before_advice: Plan | None = None
    tried: tuple[Plan, ...] = ()  # earlier plans, the latest last
    asked: Mapping[str, Entries] = field(default_factory=dict)  # by screen
    new_rows: Mapping[str, DataFile] = field(default_factory=dict)  # by screen

    def with_plan(self, plan: Plan, is_advised: bool = False, has_failed: bool = False) -> "Analysis":
        """`has_failed` is said of the plan that is left, which is then not worth keeping."""
        if plan == self.plan:
            return self
        left = [replace(self.plan, steps={})] if self.plan.is_complete and not has_failed else []
        tried = [*(old for old in self.tried if old not in left), *left]
        kept = tuple(old for old in tried if old != replace(plan, steps={}))[-MOST_TRIED:]
        return replace(self, plan=plan, tried=kept, before_advice=self.plan if is_advised else None)

    def asking(self, screen: str, entries: Entries) -> "Analysis":
        return replace(self, asked=given({**self.asked, screen: entries}))

    def with_new_rows(self, screen: str, file: DataFile | None) -> "Analysis":
        return replace(self, new_rows=given({**self.new_rows, screen: file}))
