"""The routes, as one ASGI application."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.resources import files
from pathlib import PurePath
from typing import NamedTuple

import orjson
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from stream_nb import watchdog
from stream_nb.http import openapi
from stream_nb.http.batching import Batcher
from stream_nb.http.dashboard import Dashboard
from stream_nb.http.guard import Access, Guard, Refusal
from stream_nb.http.intake import Failure, Intake, split_array
from stream_nb.http.learning import Learner
from stream_nb.http.listener import Listener
from stream_nb.http.predicting import Predictor
from stream_nb.http.stats import StreamStats
from stream_nb.settings import Config

_STATIC = files("stream_nb.http") / "static"
_PAGE_PATHS = {"dashboard.html": "/", "docs.html": "/docs"}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


class Request(NamedTuple):
    """What a route gets of a request that was let in."""

    body: bytes
    query: bytes
    access: Access


class Route(NamedTuple):
    """A path's method, the access that it needs, and its handler."""

    method: str
    access: Access
    handler: Callable[[Request], Awaitable[Response]]
    description: str | None = None
    """What the OpenAPI document says of it. The pages and their own routes have none."""


class HttpApp:
    """The routes. A stream reports to `stats`, and lends `learner` a way to keep labels."""

    def __init__(self, config: Config, listener: Listener) -> None:
        self.listener = listener
        self.stats = StreamStats(config.state)
        self._intake = Intake(config.reading, self.stats)
        self.learner = Learner(self._intake, self.stats)
        self._predictor = Predictor(self._intake, self.stats)
        self._dashboard = Dashboard(config, self.stats, self._intake, self._predictor, self.learner)
        self._guard = Guard(listener, config.http.http_max_bytes)
        self._routes = self._api_routes() | self._page_routes()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._dispatch(scope, receive)
        except Refusal as refusal:
            self.stats.metrics.refusals.labels(refusal.status).inc()
            response = _respond(Failure(str(refusal)).encode(), refusal.status)
            if refusal.status == 401:
                response.headers["www-authenticate"] = "Bearer"
            if refusal.status == 405:
                response.headers["allow"] = self._routes[scope["path"]].method
        await response(scope, receive, send)

    async def _dispatch(self, scope: Scope, receive: Receive) -> Response:
        route = self._routes.get(scope["path"])
        access = self._guard.admit(scope, route.access if route else Access.READ)
        if not route:
            raise Refusal(404, "there is no such path: /docs lists them")
        if route.method != ("GET" if scope["method"] == "HEAD" else scope["method"]):
            raise Refusal(405, f"this path takes {route.method}")
        body = await self._guard.read_body(receive) if route.method == "POST" else b""
        return await route.handler(Request(body, scope["query_string"], access))

    def _api_routes(self) -> dict[str, Route]:
        return {
            "/predict": Route(
                "POST",
                Access.READ,
                partial(_answer_in_batches, Batcher(self._predictor.predict)),
                "Score a message, or an array of them. It never learns, and keeps no text.",
            ),
            "/learn": Route(
                "POST",
                Access.TEACH,
                partial(_answer_in_batches, Batcher(self.learner.learn_on_a_thread)),
                "Take a message, a late label, or an array of them. What is acknowledged is kept.",
            ),
            "/explain": Route(
                "POST",
                Access.READ,
                partial(_answer_on_a_thread, self._predictor.explain),
                "Score one message, and name the words that weighed most.",
            ),
            "/healthz": Route(
                "GET", Access.PUBLIC, _healthz, "200 while the process makes progress; else 503."
            ),
            "/readyz": Route(
                "GET",
                Access.PUBLIC,
                self._readyz,
                "200 while the model is up to date and the input is being answered; else 503.",
            ),
            "/metrics": Route("GET", Access.READ, self._metrics, "Metrics, for Prometheus."),
            "/status": Route("GET", Access.READ, self._status, "All that the dashboard shows."),
            "/openapi.json": Route("GET", Access.PUBLIC, self._openapi),
        }

    def _page_routes(self) -> dict[str, Route]:
        dashboard = self._dashboard
        calls = {
            "/unsure/explain": (Access.READ, dashboard.explain_row),
            "/unsure/label": (Access.TEACH, dashboard.label_row),
            "/form/fields": (Access.READ, dashboard.read_fields),
            "/window/label": (Access.TEACH, dashboard.label_message),
            "/window/show": (Access.TEACH, dashboard.show),
            "/window/count": (Access.TEACH, dashboard.count_labels),
            "/window/retract": (Access.TEACH, dashboard.retract),
        }
        routes = {
            path: Route("POST", access, partial(_answer_on_a_thread, work))
            for path, (access, work) in calls.items()
        }
        for name in (file.name for file in _STATIC.iterdir()):
            if PurePath(name).suffix in _TYPES:
                path = _PAGE_PATHS.get(name, f"/{name}")
                routes[path] = Route("GET", Access.PUBLIC, partial(_static_file, name))
        return routes

    async def _readyz(self, _: Request) -> Response:
        ready = self.stats.ready and not watchdog.stall()
        return _respond(orjson.dumps({"ready": ready}), 200 if ready else 503)

    async def _metrics(self, _: Request) -> Response:
        return _respond(generate_latest(self.stats.metrics.registry), kind=CONTENT_TYPE_LATEST)

    async def _status(self, request: Request) -> Response:
        query = QueryParams(request.query)
        held = list(filter(None, query.get("hold", "").split(",")))
        kind = query.get("kind") or None
        can_teach = request.access is Access.TEACH
        # Not on the default executor: a busy engine can tie up all of its threads.
        return _respond(await run_in_threadpool(self._dashboard.status, held, kind, can_teach))

    async def _openapi(self, request: Request) -> Response:
        described = {
            (route.method, path): (
                route.description,
                self._guard.needs_token and route.access > Access.PUBLIC,
            )
            for path, route in self._routes.items()
            if route.description
        }
        # The document is open to anyone, but the names of the classes are not.
        label = self._own_class() if request.access >= Access.READ else None
        return _respond(orjson.dumps(openapi.document(described, self._intake.field_names, label)))

    def _own_class(self) -> str | None:
        """A class that the model has, or must have, so that teaching it makes no new one."""
        model = self.stats.engine.model if self.stats.engine else None
        classes = (*model.classes, *model.settings.classes) if model else ()
        return str(classes[0]) if classes else None


async def _answer_in_batches(batcher: Batcher, request: Request) -> Response:
    """Answer one message, or an array of them with an error in the place of each bad one."""
    if not request.body.lstrip().startswith(b"["):
        return _single((await batcher.submit([request.body]))[0])
    values = split_array(request.body)
    replies = await batcher.submit(values) if values else []
    items = [reply.encode() if isinstance(reply, Failure) else reply for reply in replies]
    return _respond(b"[%b]" % b",".join(items), 200 if items == replies else 207)


async def _answer_on_a_thread(
    work: Callable[[bytes], bytes | Failure], request: Request
) -> Response:
    return _single(await asyncio.to_thread(work, request.body))


async def _healthz(_: Request) -> Response:
    if reason := watchdog.stall():
        return _respond(orjson.dumps({"alive": False, "reason": reason}), 503)
    return _respond(b'{"alive":true}')


async def _static_file(name: str, _: Request) -> Response:
    response = _respond((_STATIC / name).read_bytes(), kind=_TYPES[PurePath(name).suffix])
    response.raw_headers.append((b"content-security-policy", _POLICY))
    return response


def _single(reply: bytes | Failure) -> Response:
    return _respond(reply.encode(), 400) if isinstance(reply, Failure) else _respond(reply)


def _respond(body: bytes, status: int = 200, kind: str = "application/json") -> Response:
    response = Response(body, status, media_type=kind)
    response.raw_headers += _HEADERS
    return response
