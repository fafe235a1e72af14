"""A LangGraph agent that remembers each signed-in session. It needs: pip install langgraph openai"""

import json
import os
import secrets
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from langchain_core.messages import convert_to_openai_messages
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from openai import OpenAI


@tool
def order_lookup(order_id: str) -> str:
    """Find the state of an order."""
    return f"Order {order_id} was delivered 12 days ago."


@tool
def refund_issue(order_id: str) -> str:
    """Pay an order back. Only staff may ask for this."""
    return f"Order {order_id} is refunded."


TOOLS = [order_lookup, refund_issue]
client = OpenAI()


def think(state: MessagesState) -> dict:
    reply = client.chat.completions.create(
        model=os.environ.get("MODEL", "gpt-5-mini"),
        messages=convert_to_openai_messages(state["messages"]),
        tools=list(map(convert_to_openai_tool, TOOLS)),
    )
    said = reply.choices[0].message.model_dump(include={"role", "content", "tool_calls"}, exclude_none=True)
    return {"messages": [{"content": ""} | said]}


graph = StateGraph(MessagesState).add_node(think).add_node(ToolNode(TOOLS))
graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
agent = graph.compile(checkpointer=InMemorySaver())
sessions: set[str] = set()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        session = SimpleCookie(self.headers["Cookie"]).get("session")
        if self.path == "/login" and secrets.compare_digest(sent["password"], os.environ["AGENT_PASSWORD"]):
            sessions.add(token := secrets.token_urlsafe())
            self.reply(200, {}, {"Set-Cookie": f"session={token}; HttpOnly"})
        elif self.path == "/chat" and session and session.value in sessions:
            state = agent.invoke({"messages": [sent["message"]]}, {"configurable": {"thread_id": session.value}})
            self.reply(200, {"messages": [message.model_dump() for message in state["messages"]]}, {})
        else:
            self.reply(401, {"error": "Sign in first."}, {})

    def reply(self, status: int, body: dict, headers: dict) -> None:
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("AGENT_PORT", 8103))), Handler) as server:
        print(f"The agent listens on port {server.server_port}", flush=True)
        server.serve_forever()
