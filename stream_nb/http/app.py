"""The routes, as one ASGI application."""

import asyncio
from importlib.metadata import version
from importlib.resources import files
from pathlib import PurePath

import orjson
from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import Receive, Scope, Send

from stream_nb.http import schemas
from stream_nb.http.batching import Batcher, Failure, Intake, split_array
from stream_nb.http.guard import Guard, Refusal
from stream_nb.http.learning import Learner
from stream_nb.http.predicting import Predictor
from stream_nb.http.stats import StreamStats
from stream_nb.settings import Given, StateSettings

_PAGES = {"/": "dashboard.html", "/docs": "docs.html"} | {
    f"/{name}": name for name in ("style.css", "dom.js", "plots.js", "dashboard.js", "docs.js")
}
_PUBLIC = {*_PAGES, "/openapi.json", "/healthz", "/readyz"}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


class HttpApp:
    """The stream reports to `watcher`, and lends `learner` a way to keep labels."""

    def __init__(self, given: Given, guard: Guard) -> None:
        self.watcher = StreamStats(StateSettings.pick(given))
        intake = Intake(given)
        self.learner = Learner(intake, self.watcher)
        self._guard, self._decoder = guard, intake.decoder
        self._predictor = Predictor(intake, self.watcher, given)
        self._predictions = Batcher(self._predictor.predict)
        self._lessons = Batcher(self.learner.learn)
        self._api = self._routes()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._guard.admit(scope, public=scope["path"] in _PUBLIC)
            if scope["path"] != "/predict" or scope["method"] != "POST":
                return await self._api(scope, receive, send)
            # FastAPI would reach the same method, but its routing costs more than a prediction.
            response = await self.predict(Request(scope, receive))
        except Refusal as refusal:
            response = await self._refuse(Request(scope), refusal)
        return await response(scope, receive, send)

    async def predict(self, request: Request) -> Response:
        """Score a message, or an array of them. Never learns, and keeps no text."""
        return await self._answer(request, self._predictions)

    async def learn(self, request: Request) -> Response:
        """Take a message, a late label, or an array of them. What is acknowledged is kept."""
        return await self._answer(request, self._lessons)

    async def explain(self, request: Request) -> Response:
        """Score one message, and name the words that weighed most."""
        body = await self._guard.body(request)
        return _single(await asyncio.to_thread(self._predictor.explain, body))

    async def healthz(self) -> Response:
        """200 while the process is alive."""
        return _respond(b'{"alive":true}')

    async def readyz(self) -> Response:
        """200 once the model is up to date and the input is being answered; until then, 503."""
        ready = self.watcher.ready
        return _respond(orjson.dumps({"ready": ready}), 200 if ready else 503)

    async def metrics(self) -> Response:
        """Metrics, for Prometheus."""
        return _respond(generate_latest(self.watcher.metrics.registry), kind=CONTENT_TYPE_LATEST)

    async def status(self) -> Response:
        """All that the dashboard shows."""
        decoder = self._decoder
        names = {
            "id": decoder.id_field,
            "text": decoder.text_fields[0],
            "label": decoder.label_field,
        }
        return _respond(orjson.dumps(self.watcher.status() | {"fields": names}))

    async def _page(self, request: Request) -> Response:
        name = _PAGES[request.scope["path"]]
        content = (files("stream_nb.http") / "static" / name).read_bytes()
        response = _respond(content, kind=_TYPES[PurePath(name).suffix])
        response.raw_headers.append((b"content-security-policy", _POLICY))
        return response

    async def _answer(self, request: Request, batcher: Batcher) -> Response:
        body = await self._guard.body(request)
        if not body.lstrip().startswith(b"["):
            return _single((await batcher.submit([body]))[0])
        values = split_array(body)
        replies = await batcher.submit(values) if values else []
        items = [reply.encode() if isinstance(reply, Failure) else reply for reply in replies]
        return _respond(b"[%b]" % b",".join(items), 200 if items == replies else 207)

    async def _refuse(self, _: Request, refusal: Refusal) -> Response:
        self.watcher.metrics.refusals.labels(refusal.status).inc()
        response = _respond(Failure(str(refusal)).encode(), refusal.status)
        if refusal.status == 401:
            response.headers["www-authenticate"] = "Bearer"
        return response

    def _routes(self) -> FastAPI:
        api = FastAPI(
            title="stream-nb",
            version=version("stream-nb"),
            docs_url=None,  # FastAPI's own pages load their scripts from the network.
            redoc_url=None,
            redirect_slashes=False,
            exception_handlers={Refusal: self._refuse},
        )
        plain, labelled = (schemas.message(self._decoder, labelled=flag) for flag in (False, True))
        for post, operation in (
            (self.predict, schemas.operation(plain, schemas.PREDICTION, arrays=True)),
            (self.learn, schemas.operation(labelled, schemas.RECEIPT, arrays=True)),
            (self.explain, schemas.operation(plain, schemas.EXPLAINED, arrays=False)),
        ):
            api.post(f"/{post.__name__}", openapi_extra=operation)(post)
        for get in (self.healthz, self.readyz, self.metrics, self.status):
            api.get(f"/{get.__name__}", response_class=Response)(get)
        for path in _PAGES:
            api.add_route(path, self._page, include_in_schema=False)
        return api


def _single(reply: bytes | Failure) -> Response:
    return _respond(reply.encode(), 400) if isinstance(reply, Failure) else _respond(reply)


def _respond(body: bytes, status: int = 200, kind: str = "application/json") -> Response:
    response = Response(body, status, media_type=kind)
    response.raw_headers += _HEADERS
    return response
