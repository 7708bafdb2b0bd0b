"""The addresses. A screen's lies under its analysis's, so that reload, Back and a second tab need no care."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from fitline.app.analysis import Analysis
from fitline.app.analysis_file import ENDING, analysis_text, is_analysis
from fitline.app.downloads import written
from fitline.app.examples import EXAMPLES, FOLDER
from fitline.app.jobs import Job
from fitline.app.pages import page
from fitline.app.running import Running
from fitline.app.screens.sections import SCREENS, SECTIONS
from fitline.app.uploads import entries_in, receive_file, receive_form
from fitline.app.workspace import Workspace
from fitline.errors import FitlineError

# How long an answer waits for its work, before it shows what there is with a progress bar.
_FIRST_WAIT, _POLL_WAIT = 0.35, 0.5


@dataclass(frozen=True)
class Place:
    """A screen of an analysis."""

    workspace: Workspace
    root: str
    key: str
    slug: str
    query: str

    @classmethod
    def of(cls, request: Request) -> "Place":
        state, named = request.app.state, request.path_params
        place = cls(state.workspace, state.root, named["key"], named.get("slug", "data"), request.url.query)
        if place.key not in place.workspace.analyses or place.slug not in SCREENS:
            raise HTTPException(404)
        return place

    @property
    def analysis(self) -> Analysis:
        return self.workspace.analyses[self.key]

    @property
    def base(self) -> str:
        return f"{self.root}/analysis/{self.key}"

    @property
    def here(self) -> str:
        return f"{self.slug}?{self.query}" if self.query else self.slug

    @property
    def address(self) -> str:
        return f"{self.base}/{self.here}"

    def showing(self, analysis: Analysis) -> "Place":
        return Place(
            self.workspace, self.root, self.workspace.keep(analysis, self.slug), self.slug, self.query
        )

    def job_key(self, what: str) -> object:
        """A file that was named at the start can change while the app runs."""
        return self.key, what, self.analysis.file and self.analysis.file.version()

    def job(self) -> Job:
        stages = partial(
            SCREENS[self.slug].stages, Running(self.workspace, self.analysis), entries_in(self.query)
        )
        return self.workspace.jobs.joined(self.job_key(self.here), stages)

    def drawn(self, job: Job, template: str | None = None, **headers: str) -> Response:
        screen, status = SCREENS[self.slug], job.status()
        section = next(name for name, screens in SECTIONS.items() if screen in screens)
        frame = {
            "place": self,
            "root": self.root,
            "analysis": self.analysis,
            "screen": screen,
            "section": section,
        }
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return page(template or screen.template, frame | status, named)


def _start_page(request: Request, waiting: Place | None = None) -> Response:
    workspace, root = request.app.state.workspace, request.app.state.root
    recent = [
        (workspace.analyses[key], f"{root}/analysis/{key}/{slug}")
        for file, (key, slug) in workspace.latest.items()
        if file
    ]
    return page("start.html", {"root": root, "examples": EXAMPLES, "recent": recent[::-1], "place": waiting})


async def start(request: Request) -> Response:
    return _start_page(request)


async def latest(request: Request) -> Response:
    state = request.app.state
    places = [f"analysis/{key}/{slug}" for key, slug in state.workspace.latest.values()]
    return RedirectResponse(f"{state.root}/{places[-1] if places else ''}", 303)


async def example(request: Request) -> Response:
    if (found := EXAMPLES.get(request.path_params["name"])) is None:
        raise HTTPException(404)
    key = request.app.state.workspace.keep(found.analysis, "data")
    return RedirectResponse(f"{request.app.state.root}/analysis/{key}/data", 303)


async def upload(request: Request) -> Response:
    """Answers with the address to go to. `as` is "data" to keep the choices, or "new-rows" for a tool."""
    state, role = request.app.state, request.query_params.get("as")
    place = Place.of(request) if "key" in request.path_params else None
    current = place.analysis if place else Analysis()
    file = state.workspace.new_file(request.query_params.get("name", ""))
    try:
        await receive_file(request, file.path)
    except OSError as error:
        raise FitlineError(f"Cannot keep the file: {error.strerror}.") from None
    if place and role == "new-rows" and not is_analysis(file.path):
        slug, analysis = place.slug, current.with_new_rows(place.slug, file)
    else:
        slug, analysis = "data", state.workspace.opening(file, current, keeps_choices=role == "data")
    return PlainTextResponse(f"{state.root}/analysis/{state.workspace.keep(analysis, slug)}/{slug}")


async def show(request: Request) -> Response:
    place = Place.of(request)
    if place.analysis.file is None:
        return _start_page(request, place)
    if not place.query:
        place.workspace.keep(place.analysis, place.slug)
    await (job := place.job()).wait(_FIRST_WAIT)
    return place.drawn(job)


async def change(request: Request) -> Response:
    place, form = Place.of(request), await receive_form(request)
    if "cancel" in form and (job := place.workspace.jobs.cancel(place.job_key(place.here))):
        return place.drawn(job)
    try:
        changed = place.showing(SCREENS[place.slug].edited(place.analysis, form))
    except (KeyError, TypeError, ValueError):
        raise HTTPException(400, "That form did not come from this page.") from None
    if changed != place:
        place.workspace.jobs.leave(place.job_key(place.here))
    await (job := changed.job()).wait(_FIRST_WAIT)
    return changed.drawn(job) if changed == place else changed.drawn(job, HX_Push_Url=changed.address)


async def progress(request: Request) -> Response:
    """The bar alone, or the whole screen once there is more of it."""
    place, stage = Place.of(request), request.path_params["stage"]
    await (job := place.job()).wait(_POLL_WAIT, stage)
    if job.stage == stage and not job.is_done and not job.is_cancelled:
        return place.drawn(job, "progress.html")
    await job.wait(0.1)
    return place.drawn(job, HX_Retarget="#page", HX_Reselect="#page")


def _download_job(request: Request) -> tuple[Place, Job, object]:
    place, key = Place.of(request), request.path_params["download"]
    if (offered := place.workspace.downloads.get(key)) is None:
        raise HTTPException(404)
    stages = partial(written, Running(place.workspace, place.analysis), *offered)
    return place, place.workspace.jobs.joined(place.job_key(key), stages), place.job_key(key)


async def prepare(request: Request) -> Response:
    place, job, key = _download_job(request)
    if "cancel" in request.query_params:
        place.workspace.jobs.cancel(key)
        return Response()
    await job.wait(_POLL_WAIT)
    return page(
        "download.html", {"place": place, "download": request.path_params["download"], **job.status()}
    )


async def download(request: Request) -> Response:
    _, job, _ = _download_job(request)
    await job.wait(float("inf"))
    if (path := job.view.get("path")) is None:
        raise FitlineError(job.view.get("failure", "That was cancelled."))
    return FileResponse(path, filename=path.name, media_type="application/octet-stream")


async def saved_analysis(request: Request) -> Response:
    analysis = Place.of(request).analysis
    name = quote((analysis.file.path.stem if analysis.file else "analysis") + ENDING, safe="")
    headers = {"Content-Disposition": f"attachment; filename*=utf-8''{name}"}
    return Response(analysis_text(analysis), headers=headers, media_type="application/octet-stream")


async def front_door(request: Request) -> Response:
    return page("elsewhere.html", {})


async def _not_found(request: Request, error: Exception) -> Response:
    return page("elsewhere.html", {}, status=404)


async def _refused(request: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), 400)


def application(workspace: Workspace, root: str) -> Starlette:
    of_analysis = [
        Route("/save", saved_analysis),
        Route("/prepare/{download}", prepare),
        Route("/download/{download}", download),
        Route("/progress/{stage:int}/{slug}", progress),
        Route("/upload/{slug}", upload, methods=["POST"]),
        Route("/{slug}", show),
        Route("/{slug}", change, methods=["POST"]),
    ]
    private = [
        Route("/", start),
        Route("/latest", latest),
        Route("/example/{name}", example),
        Route("/upload", upload, methods=["POST"]),
        Mount("/example-data", StaticFiles(directory=FOLDER)),
        Mount("/analysis/{key}", routes=of_analysis),
    ]
    static = StaticFiles(directory=Path(__file__).with_name("static"))
    app = Starlette(
        routes=[Route("/", front_door), Mount("/static", static), Mount(root, routes=private)],
        exception_handlers={404: _not_found, FitlineError: _refused, ClientDisconnect: _refused},
    )
    app.state.workspace, app.state.root = workspace, root
    return app
