"""Answering HTTP on a thread of its own, which leaves the main one to the stream."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from stream_nb.http.app import HttpApp
from stream_nb.http.connections import TimedConnection

log = logging.getLogger(__name__)


@contextmanager
def serving(app: HttpApp) -> Iterator[HttpApp]:
    """Answer for the length of the block, and then finish the requests under way."""
    config = uvicorn.Config(
        app,
        loop="uvloop",
        http=TimedConnection,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,  # It would show query strings.
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([app.listener.socket],), name="http")
    log.info("Answering HTTP on %s", app.listener.url)
    with app.stats.ticking():
        thread.start()
        try:
            yield app
        finally:
            server.should_exit = True
            thread.join()
