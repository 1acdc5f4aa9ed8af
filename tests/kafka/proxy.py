"""A loopback proxy before one test broker, which can hold or lose chosen requests and replies."""

import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field

PRODUCE, END_TRANSACTION = 0, 26


@dataclass
class Trap:
    """Catches one kind of request, or its replies, until it is `opened`."""

    api: int
    replies: bool
    loses: bool
    """Whether what was caught is then lost with its connection, rather than passed on."""
    sprung: threading.Event = field(default_factory=threading.Event)
    opened: threading.Event = field(default_factory=threading.Event)


class Proxy:
    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.broker_port = self._trap = None

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.clear()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def trap(self, api, *, replies, loses):
        self._trap = Trap(api, replies, loses)
        return self._trap

    def clear(self):
        trap, self._trap = self._trap, None
        if trap:
            trap.opened.set()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        address = "127.0.0.1", self.broker_port
        with client, suppress(OSError), socket.create_connection(address) as broker:
            apis = {}
            back = threading.Thread(
                target=self._pass_on, args=(broker, client, apis, True), daemon=True
            )
            back.start()
            self._pass_on(client, broker, apis, False)
            back.join()

    def _pass_on(self, source, target, apis, replies):
        """A request starts with its API's key, a version and a number, which its reply repeats."""
        with suppress(OSError), source.makefile("rb") as frames:
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while size := frames.read(4):
                frame = frames.read(int.from_bytes(size))
                if not replies:
                    apis[frame[4:8]] = int.from_bytes(frame[:2])
                api = apis.pop(frame[:4], None) if replies else apis[frame[4:8]]
                if (trap := self._trap) and (trap.api, trap.replies) == (api, replies):
                    trap.sprung.set()
                    trap.opened.wait()
                    if trap.loses:
                        break
                target.sendall(size + frame)
        for end in (source, target):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
