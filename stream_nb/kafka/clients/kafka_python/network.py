"""The connections of one kafka-python client, with the faults of the library's own mended."""

from typing import Any

from kafka import errors
from kafka.net.manager import KafkaConnectionManager
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.protocol.consumer import HeartbeatRequest

from stream_nb.kafka.clients.access import Access
from stream_nb.kafka.clients.base import Refused
from stream_nb.kafka.clients.failures import Code, refusal
from stream_nb.kafka.clients.kafka_python.sockets import EventLoop


class Network(KafkaConnectionManager):
    """The library's connection manager, which also remembers why a connection failed."""

    def __init__(self, net: EventLoop, access: Access, **config: Any) -> None:
        super().__init__(net, **config)
        self._loop = net
        self._access = access
        # Fault: the setting of this name is not passed on, so asking for a topic would create it.
        self.cluster.config["allow_auto_create_topics"] = False
        self.refusal: Refused | None = None
        """The first failure of a connection that trying again will not cure."""
        self.last_problem = "timed out"
        """Why a connection last failed."""
        self.is_name_taken = False
        """Whether another member has joined the group under this client's name."""

    def bootstrap(self, timeout_ms: int, refresh: bool = True) -> None:
        """Make the first connection. Fault: the library's timeout leaves out the TLS handshake."""
        self.run(self.wait_for, self.bootstrap_async(timeout_ms, refresh), timeout_ms)

    def get_connection(self, node_id: Any, **options: Any) -> Any:
        """Get a connection. Fault: bootstrapping repeats a refused login until it times out."""
        if self.refusal and not self.bootstrapped:
            raise self.refusal
        return super().get_connection(node_id, **options)

    def send(self, request: Any, *args: Any, **options: Any) -> Any:
        """Send a request. Fault: poll does not raise when a heartbeat finds the name taken."""
        future = super().send(request, *args, **options)
        if isinstance(request, HeartbeatRequest):
            future.add_callback(self._note_heartbeat)
        return future

    async def _connect(self, node: Any, connection: Any, **options: Any) -> None:
        """Connect and log in. Fault: why that failed is logged, and the caller sees a timeout."""
        connection.init_future.add_errback(self._note_failure)
        await super()._connect(node, connection, **options)

    async def _build_transport(self, node: Any, timeout_at: float | None = None) -> Any:
        """Open a socket, and see that it gets closed, which the library does not (see sockets.py).

        Fault: the library would also log in to any host that a broker names.
        """
        if refused := self._access.refusal_for(node.host):
            raise refused
        options = {name: self.config[name] for name in ("socket_options", "proxy_url")}
        connected = await self._loop.connect(node.host, node.port, timeout_at=timeout_at, **options)
        if self.ssl_enabled:
            tls = {name: value for name, value in self.config.items() if name.startswith("ssl_")}
            with connected:  # TLS takes its file descriptor over, unless a setting is wrong.
                transport = KafkaSSLTransport(self._loop, connected, node.host, **tls)
        else:
            transport = KafkaTCPTransport(self._loop, connected, node.host)
        self._loop.close_at_end(transport._sock)
        try:
            await transport.handshake()
        except OSError as error:
            transport.abort()
            raise errors.KafkaConnectionError(f"Handshake failed: {error}") from None
        keep_last_words(transport)
        return transport

    def _note_failure(self, error: Exception) -> None:
        self.last_problem = str(error)
        if isinstance(error, Refused):
            self.refusal = self.refusal or error
        elif not self._access.login.awaits_token:
            if error_code(error) == Code.LOGIN_FAILED:
                self._access.login.note_failure()
            self.refusal = self.refusal or refusal(error_code(error), str(error))

    def _note_heartbeat(self, response: Any) -> None:
        self.is_name_taken |= response.error_code == Code.FENCED_INSTANCE


def keep_last_words(transport: Any) -> None:
    """Have a transport deliver what a broker sent just before it hung up.

    Fault: the library drops bytes that arrive together with a hang-up, such as why a login failed.
    """
    receive = transport._sock_recv

    def receive_data_first() -> tuple[bytes, Exception | None]:
        data, error = receive()
        return data, None if data else error  # The next read finds the hang-up again.

    transport._sock_recv = receive_data_first


def error_code(error: BaseException) -> int | None:
    """The code that a broker gave for one of the library's errors, if a broker did."""
    return error.errno if isinstance(error, errors.BrokerResponseError) else None
