"""A suite folder to write into, a scripted server, and the way to ask for a real service."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

import pytest

import evalgate

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "refund-assistant"
COMMAND = [sys.executable, "-m", "evalgate"]


def service(found, advice):
    """`found`, if the service is there. Its absence fails a test in CI, and skips it elsewhere."""
    if not found:
        (pytest.fail if os.environ.get("EVALGATE_TEST_REQUIRE_SERVICES") else pytest.skip)(advice)
    return found


def numbered(count, **fields):
    return [{"id": f"c{n}", "input": f"q{n}", "expected_keywords": ["ok"], **fields} for n in range(count)]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        return listening.getsockname()[1]


@contextmanager
def serving(command, folder, ports, **env):
    """Runs a server until the block ends, which starts once its ports are open."""
    with subprocess.Popen(command, cwd=folder, env=os.environ | env) as process:
        try:
            for port in ports:
                while process.poll() is None and not _is_open(port):
                    time.sleep(0.05)
            assert process.poll() is None
            yield
        finally:
            process.terminate()


def _is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def findings(result):
    return {check.name: check.status for check in result.checks}


def tool_call(name, call_id="1", **arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


class Project:
    def __init__(self, folder):
        self.folder = folder

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        elif isinstance(content, dict):
            content = json.dumps(content, indent=1, ensure_ascii=False)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return path

    def suite(self, target, cases, **settings):
        self.write("evalgate.yaml", {"targets": {"it": target}, "cases": cases, **settings})
        return self

    def app(self, source, cases, **settings):
        self.write("app.py", source)
        return self.suite({"python": "app.py:answer"}, cases, **settings)

    def replay(self, outputs, cases, **settings):
        """`outputs` has, by id, a text or the fields of a recorded row."""
        rows = [{"id": key, **(row if isinstance(row, dict) else {"output": row})} for key, row in outputs.items()]
        self.write("outputs.jsonl", rows)
        return self.suite({"recorded": "outputs.jsonl"}, cases, **settings)

    def example(self, name):
        ignore = shutil.ignore_patterns(".evalgate", "bin", "obj")
        shutil.copytree(ROOT / "examples" / name, self.folder, dirs_exist_ok=True, ignore=ignore)
        return self

    def check(self, check, output="ok", **evidence):
        """The results of one check on one recorded response."""
        return self.replay({"c": {"output": output, **evidence}}, [{"id": "c", "checks": [check]}]).result().checks

    def run(self, **options):
        return evalgate.run(self.folder, **options)

    def results(self, **options):
        return [result for item in self.run(**options).cases() for result in item.results]

    def result(self, **options):
        [result] = self.results(**options)
        return result

    def cases(self):
        return [item.case for item in self.run().cases()]

    def refusal(self, **options):
        with pytest.raises(evalgate.EvalGateError) as caught:
            self.run(**options)
        return str(caught.value).replace(f"{self.folder}{os.sep}", "")

    def cli(self, *words, **env):
        return subprocess.run(
            [*COMMAND, *words],
            cwd=self.folder,
            env=os.environ | env,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )

    def start(self, *words):
        pipe = subprocess.PIPE
        return subprocess.Popen([*COMMAND, *words], cwd=self.folder, stdout=pipe, stderr=pipe, encoding="utf-8")


class Received(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def question(self):
        return self.json["messages"][-1]["content"]


class Send(NamedTuple):
    body: object = ""
    status: int = 200
    headers: dict = {}


def completion(content="ok", finish_reason="stop", usage=None, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}
    return Send({"id": "1", "model": "mock", "choices": [{"index": 0, **choice}], "usage": usage})


CONTENT = {"passed": True, "rating": 5, "found": False, "severity": "P3", "score": 1, "quotation": ""}


def filled(schema, wanted):
    """A reply in the schema's form, from a judge that finds nothing wrong except as `wanted` says."""
    return {
        name: wanted.get(name, CONTENT.get(name, [] if part["type"] == "array" else "because"))
        if part["type"] != "object"
        else filled(part, wanted | wanted.get(name, {}))
        for name, part in schema["properties"].items()
    }


def as_reply(sent, reply):
    reply = reply(sent) if callable(reply) else reply
    if isinstance(reply, dict):
        reply = json.dumps(filled(sent.json["response_format"]["json_schema"]["schema"], reply))
    usage = {"prompt_tokens": 1000, "completion_tokens": 0}
    return reply if isinstance(reply, Send) else completion(reply, usage=usage)


def git(folder, *words):
    subprocess.run(["git", "-c", "user.name=T", "-c", "user.email=t@example.com", *words], cwd=folder, check=True)


class Server(ThreadingHTTPServer):
    """Answers each request with what `script(received)` gives."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.received = []
        self.script = lambda _: completion()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def model(self, name="openai:mock", **options):
        return {"model": name, "base_url": f"{self.url}/v1", "price": {"input": 1, "output": 2}, **options}

    @property
    def questions(self):
        return [received.question for received in self.received]

    def handle_error(self, *_):
        if not isinstance(sys.exception(), ConnectionError):
            raise


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        received = Received(self.path, dict(self.headers), self.rfile.read(int(self.headers["Content-Length"] or 0)))
        self.server.received.append(received)
        body, status, headers = self.server.script(received)
        if not isinstance(body, str | bytes):
            body, headers = json.dumps(body), {"Content-Type": "application/json", **headers}
        body = body if isinstance(body, bytes) else body.encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *_):
        pass
