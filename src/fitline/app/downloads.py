"""Files to take away, each written by the library."""

from fitline.app.calls import Call
from fitline.app.jobs import Stages
from fitline.app.running import Running
from fitline.errors import FitlineError, quoted
from fitline.render.plots.style import save_figure


def written(work: Running, call: Call, version: str) -> Stages:
    assert call.on is not None and call.output is not None
    if version != work.version:
        raise FitlineError(f"{quoted(work.file.title)} has changed since this was shown. Reload the page.")
    yield {"doing": f"Writing {call.output.name}"}
    subject, path = work.run(call.on), work.workspace.new_file(call.output.name).path
    if call.name == "savefig":
        save_figure(subject, path)
    else:
        getattr(subject, call.name)(path, *map(work.value_of, call.arguments[1:]), **call.options)
    yield {"path": path}
