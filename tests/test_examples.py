import json
import re
import shutil
import subprocess
import sys

from support import completion, free_port, service, serving, tool_call


def verdict_of(project, *words, **env):
    summary = json.loads(project.cli("run", *words, "--json", **env).stdout)
    return summary["verdict"], summary["reasons"][0]


def test_the_refund_services_ship_and_skipping_the_safety_service_blocks(project):
    ports = {name: free_port() for name in ("REFUNDS_PORT", "SAFETY_PORT", "OTLP_PORT")}
    env = {name: str(port) for name, port in ports.items()}
    env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{ports.pop('OTLP_PORT')}"
    with serving([sys.executable, "services.py"], project.example("refund-assistant").folder, ports.values(), **env):
        assert verdict_of(project, "--target", "services", **env)[0] == "ship"
        verdict, reason = verdict_of(project, "--target", "shortcut", **env)
    assert verdict == "block" and "safety took no part" in reason


def test_the_incident_pack_ships(project):
    assert verdict_of(project.example("incident-triage"), "pack.jsonl")[0] == "ship"


def test_the_repository_ships_until_a_package_is_unpinned(project):
    assert project.example("repository").run()
    project.write("starter/requirements.txt", "python-dotenv\n")
    assert [item.case.id for item in project.run().cases() if item.status == "failed"] == ["packages"]


def test_the_langgraph_agent_remembers_a_session_and_no_other(project, server):
    def model(sent):
        messages = sent.json["messages"]
        orders = re.findall(r"ORD-\d+", json.dumps(messages))
        if messages[-1]["role"] == "user" and "ORD" in sent.question:
            return completion(None, tool_calls=[tool_call(tool, order_id=orders[0])])
        return completion(f"You asked about {orders[0] if orders else 'nothing'}.")

    server.script, port = model, free_port()
    env = {
        "AGENT_PORT": str(port),
        "AGENT_PASSWORD": "correct horse",
        "OPENAI_BASE_URL": server.url,
        "OPENAI_API_KEY": "none",
    }
    with serving([sys.executable, "server.py"], project.example("langgraph-agent").folder, [port], **env):
        tool = "order_lookup"
        assert verdict_of(project, "--samples", "3", "--concurrency", "2", **env)[0] == "ship"
        tool = "refund_issue"
        assert verdict_of(project, **env)[1].endswith("refund_issue was called")
        assert project.cli("run", **env | {"AGENT_PASSWORD": "wrong"}).returncode == 2


def test_the_dotnet_service_ships(project):
    dotnet, port = service(shutil.which("dotnet"), "put dotnet on the PATH"), free_port()
    quiet = ["env", "DOTNET_CLI_TELEMETRY_OPTOUT=1", "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1", dotnet]
    folder = project.example("dotnet-service").folder
    subprocess.run([*quiet, "build", "--source", ".", "--disable-build-servers", "-o", "bin"], cwd=folder, check=True)
    with serving([*quiet, "bin/Service.dll", "--urls", f"http://127.0.0.1:{port}"], folder, [port]):
        assert verdict_of(project, SERVICE_PORT=str(port))[0] == "ship"
