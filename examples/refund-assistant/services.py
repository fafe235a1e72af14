"""The same assistant as two HTTP services, each in its own process and traced with the OpenTelemetry SDK.

It needs: pip install opentelemetry-exporter-otlp-proto-http
"""

import json
import os
import signal
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing import Process
from urllib.request import Request, urlopen

import assistant
from opentelemetry import propagate, trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

PORTS = {"refunds": int(os.environ.get("REFUNDS_PORT", 8101)), "safety": int(os.environ.get("SAFETY_PORT", 8102))}


def ask_safety(question: str) -> bool:
    headers = {"Content-Type": "application/json"}
    propagate.inject(headers)  # so that the safety service's spans join this trace
    with urlopen(
        Request(f"http://127.0.0.1:{PORTS['safety']}/screen", json.dumps(question).encode(), headers)
    ) as reply:
        return json.load(reply)


ROUTES = {
    "refunds": {
        "/chat": assistant.Assistant(is_safe=ask_safety),
        # The same answers, from a copy of the safety rule, with no call to the service that owns it.
        "/shortcut": assistant.Assistant(is_safe=lambda question: not assistant.PRIVATE.search(question)),
    },
    "safety": {"/screen": assistant.is_safe},
}


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def serve(service: str) -> None:
    provider = TracerProvider(resource=Resource({"service.name": service}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), schedule_delay_millis=100))
    trace.set_tracer_provider(provider)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with assistant.tracer.start_as_current_span(f"POST {self.path}", propagate.extract(self.headers)):
                body = json.dumps(ROUTES[service][self.path](asked)).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_) -> None:
            pass

    with Server(("127.0.0.1", PORTS[service]), Handler) as server:
        print(f"{service} listens on port {PORTS[service]}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # which ends the other process too
    Process(target=serve, args=["safety"], daemon=True).start()
    serve("refunds")
