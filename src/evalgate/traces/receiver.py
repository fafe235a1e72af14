"""An OTLP/HTTP receiver on loopback. It has its own thread, so that a target which blocks cannot stall it."""

import asyncio
import re
import socket
from threading import Thread

from aiohttp import web

from evalgate.core.codec import decode
from evalgate.core.errors import Invalid
from evalgate.traces.collector import MARK, MAX_BYTES, Collector
from evalgate.traces.otlp import read_export

HOST = "127.0.0.1"
_OUR_IDS = re.compile(b"(?is)(%s[0-9a-f]{24})|(%s.{12})" % (MARK.encode(), re.escape(bytes.fromhex(MARK))))


class Receiver:
    def __init__(self, collector: Collector, port: int) -> None:
        """Port 0 takes a free one. Raises Invalid."""
        try:
            listening = socket.create_server((HOST, port), backlog=1024)
        except OSError as error:
            cause = f"cannot receive traces on port {port}: {(error.strerror or '').partition(' (')[0]}."
            raise Invalid(f"{cause} Stop what uses it, or set traces: {{port: N}}.", "traces") from None
        self.url = f"http://{HOST}:{listening.getsockname()[1]}"
        self._collector = collector
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = Thread(target=self._loop.run_until_complete, args=[self._serve(listening)], daemon=True)
        self._thread.start()

    async def _serve(self, listening: socket.socket) -> None:
        runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.1)
        await runner.setup()
        await web.SockSite(runner, listening).start()
        await self._closing.wait()
        await runner.cleanup()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()
        self._loop.close()

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        """What stands before /v1 in the path is the trace of the one command that was given that address."""
        sender, _, signal = request.path.rstrip("/").rpartition("/v1/")
        if request.method != "POST" or signal not in ("traces", "metrics", "logs"):
            return web.Response(status=404, text="Send OTLP by POST to /v1/traces.")
        is_json = "json" in request.content_type
        accepted = web.Response(body=b"{}" if is_json else b"", content_type=request.content_type)
        if signal != "traces":
            return accepted
        body, named = bytearray(), {sender[1:]}
        try:
            await _read(request, body, named)
            if is_json:
                self._collector.add(read_export(decode(bytes(body))), sender[1:])
            else:
                from evalgate.traces.protobuf import read_binary_export

                self._collector.add(read_binary_export(bytes(body)), sender[1:])
        except (ValueError, web.RequestPayloadError, ConnectionError) as error:
            for trace in filter(None, map(self._collector.find, named | _ids_in(body))):
                trace.add(Invalid(f"an export that held part of it was refused: {error}"))
            return web.Response(status=400, text=str(error))
        return accepted


async def _read(request: web.BaseRequest, body: bytearray, named: set[str]) -> None:
    """Past the limit, it only notes which traces the export names."""
    size = 0
    async for chunk in request.content.iter_chunked(2**20):
        body += chunk
        size += len(chunk)
        if size > MAX_BYTES:
            named |= _ids_in(body)
            del body[:-32]
    if size > MAX_BYTES:
        raise Invalid(f"it is over {MAX_BYTES // 2**20} MB.")


def _ids_in(body: bytearray) -> set[str]:
    return {text.decode().lower() or binary.hex() for text, binary in _OUR_IDS.findall(body)}
