"""The screens, under the tabs that lead to them."""

from fitline.app.screens import column, data, export, model
from fitline.app.screens.screen import Screen
from fitline.app.screens.tool import screen_of
from fitline.app.tools import exploring, following, predicting, publishing

SECTIONS: dict[str, list[Screen]] = {
    "Data": [data.SCREEN, column.SCREEN],
    "Explore": [screen_of(tool, needs_model=False) for tool in exploring.TOOLS],
    "Model": [model.SCREEN],
    "Follow up": [*map(screen_of, following.TOOLS)],
    "Predict": [*map(screen_of, predicting.TOOLS)],
    "Export": [export.SCREEN, *map(screen_of, publishing.TOOLS)],
}
SCREENS = {screen.slug: screen for screens in SECTIONS.values() for screen in screens}
