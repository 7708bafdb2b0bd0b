"""What a screen is."""

from collections.abc import Callable
from dataclasses import dataclass

from fitline.app.analysis import Analysis, Entries
from fitline.app.jobs import Stages
from fitline.app.running import Running


@dataclass(frozen=True)
class Screen:
    slug: str
    title: str
    template: str
    stages: Callable[[Running, Entries], Stages]  # given the address's query
    edited: Callable[[Analysis, Entries], Analysis] = lambda analysis, form: analysis
