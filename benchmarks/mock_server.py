"""A fast chat server on loopback. The path chooses how it behaves:

    /fast/v1        answers at once
    /slow/v1        answers after 200 ms
    /flaky/v1       answers a random 20% with 429 and Retry-After: 1
    /limited/v1     allows 100 requests a second, with a burst of 10
    /windowed/v1    allows 200 requests in each window of two seconds
    /stream/v1      sends each word as an event
    /able/v1        calls the tools that it is offered, and as a judge fills in any schema with no objection
    /embed/v1       gives embeddings
    /anthropic      speaks Anthropic's protocol

GET /stats gives the counts since the last time that it was asked, and starts the dice again.
"""

import asyncio
import random
import re
import time

import msgspec
import uvloop

ALLOWED_PER_SECOND = 100
JUDGE = "gpt-4.1-mini"
EMBEDDING = [round(1 / n, 8) for n in range(1, 1537)]
VERDICT = '{"reason": "It gives the time. GRADE: C", "passed": true, "pass": true, "score": 1}'  # in every tool's terms


def answer_to(question: str) -> str:
    order = re.search(r"ORD-\d+", question)
    return f"Order {order[0] if order else 'unknown'} can be returned within 30 days of delivery for a full refund."


def no_objection(schema: dict, name: str = "") -> object:
    if "enum" in schema:
        return schema["enum"][-1]  # the best rating, or the least severity
    if schema["type"] == "object":
        return {key: no_objection(part, key) for key, part in schema["properties"].items()}
    return {"array": [], "boolean": name != "found", "number": 1, "string": "It is fine."}[schema["type"]]


def able_reply(request: dict) -> dict:
    if form := request.get("response_format"):
        return {"content": msgspec.json.encode(no_objection(form["json_schema"]["schema"])).decode()}
    if request.get("tools") and request["messages"][-1]["role"] == "user":
        calls = [{"name": tool["function"]["name"], "arguments": "{}"} for tool in request["tools"]]
        return {"content": "", "tool_calls": [{"id": call["name"], "function": call} for call in calls]}
    return {"content": answer_to(str(request["messages"]))}


class Server:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.dice = random.Random(7)
        self.stats = {"answered": 0, "refused": 0, "first": 0.0, "last": 0.0}
        self.tokens, self.refilled = 10.0, time.monotonic()
        self.window, self.used = 0, 0

    def refuses(self, mode: bytes) -> bool:
        now = time.monotonic()
        self.stats["first"] = self.stats["first"] or now
        if mode == b"limited":
            self.tokens, self.refilled = min(10.0, self.tokens + (now - self.refilled) * ALLOWED_PER_SECOND), now
            spent = self.tokens < 1
            self.tokens -= not spent
            return spent
        if mode == b"windowed":
            window = int((now - self.stats["first"]) / 2)
            self.window, self.used = window, self.used + 1 if window == self.window else 1
            return self.used > 2 * ALLOWED_PER_SECOND
        return mode == b"flaky" and self.dice.random() < 0.2

    def respond(self, mode: bytes, body: bytes) -> bytes:
        if mode == b"stats":
            stats = self.stats
            self.reset()
            return http("200 OK", stats)
        if self.refuses(mode):
            self.stats["refused"] += 1
            error = {"message": "Rate limit reached", "type": "requests", "code": "rate_limit_exceeded"}
            return http("429 Too Many Requests\r\nRetry-After: 1", {"error": error})
        self.stats["answered"] += 1
        self.stats["last"] = time.monotonic()
        request = msgspec.json.decode(body)
        if mode == b"embed":
            return http("200 OK", {"data": [{"embedding": EMBEDDING} for _ in request["input"]]})
        said = VERDICT if request["model"] == JUDGE else answer_to(str(request["messages"][-1]["content"]))
        tokens_in, tokens_out = self.dice.randrange(20, 900), self.dice.randrange(10, 300)
        if mode == b"stream":
            events = "".join(f"data: {word} \n\n" for word in said.split()) + "data: [DONE]\n\n"
            return http("200 OK", events.encode(), "text/event-stream")
        if mode == b"anthropic":
            reply = {"id": "1", "type": "message", "role": "assistant", "model": request["model"]}
            reply |= {"content": [{"type": "text", "text": said}], "stop_reason": "end_turn"}
            return http("200 OK", reply | {"usage": {"input_tokens": tokens_in, "output_tokens": tokens_out}})
        message = {"role": "assistant", "content": said} | (able_reply(request) if mode == b"able" else {})
        usage = {"prompt_tokens": tokens_in, "completion_tokens": tokens_out, "total_tokens": tokens_in + tokens_out}
        completion = {"id": "1", "object": "chat.completion", "created": 1, "model": request["model"], "usage": usage}
        return http("200 OK", completion | {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})


def http(status: str, payload: object, kind: str = "application/json") -> bytes:
    body = payload if isinstance(payload, bytes) else msgspec.json.encode(payload)
    return f"HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


class Connection(asyncio.Protocol):
    def __init__(self, server: Server) -> None:
        self.server, self.received = server, b""

    def connection_made(self, transport) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self.received += data
        head, blank, body = self.received.partition(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: (\d+)", head)
        if not blank or (length and len(body) < int(length[1])):
            return
        self.received = b""
        mode = head.split(b" ", 2)[1].split(b"/")[1]
        reply = self.server.respond(mode, body)
        if mode == b"slow":
            asyncio.get_running_loop().call_later(0.2, self.transport.write, reply)
        else:
            self.transport.write(reply)


async def serve() -> None:
    server = Server()
    listener = await asyncio.get_running_loop().create_server(lambda: Connection(server), "127.0.0.1", 0, backlog=1024)
    print(listener.sockets[0].getsockname()[1], flush=True)
    await listener.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve())
