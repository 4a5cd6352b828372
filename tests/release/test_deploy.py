"""deploy/, as far as it can be checked with no Docker engine and no cluster."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from prometheus_client.metrics import MetricWrapperBase
from typer.main import get_command

from hippostream import Settings
from hippostream.cli import STOPPING_TIME
from hippostream.cli.app import app, parse
from hippostream.schemas import Topics
from hippostream.stack.conda import install
from hippostream.telemetry import metrics
from tests.support.programs import program

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
TEXT = "\n".join(path.read_text() for path in (*DEPLOY.rglob("*"), *PAGES) if path.is_file())


async def run(package, name, *arguments):
    path = shutil.which(name) or await install(package, package) / "bin" / name
    return subprocess.run([path, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def assert_starts(arguments, variables, monkeypatch):
    assert parse(arguments).command.runs_until_stopped
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return Settings()


@pytest.mark.slow
async def test_compose_is_valid_and_its_workers_can_be_scaled(monkeypatch):
    monkeypatch.setenv("HIPPOSTREAM_MAX_TOKENS", "77")
    file = "--file", DEPLOY / "compose.yaml", "--profile", "gateway"
    config = await run("docker-compose", "docker-compose", *file, "config", "--format", "json")
    services = json.loads(config)["services"]
    assert services["query-worker"]["environment"]["HIPPOSTREAM_MAX_TOKENS"] == "77"
    for role in ("stream-worker", "query-worker", "gateway"):
        service = services[role]
        assert (
            assert_starts(service["command"], service["environment"], monkeypatch).llm_url is None
        )
        assert Path(service["build"]["context"], service["build"]["dockerfile"]).is_file()
        assert role == "gateway" or not {"ports", "container_name"} & service.keys()


@pytest.mark.slow
async def test_the_chart_lints_and_scales_on_the_workers_own_groups(monkeypatch, tmp_path):
    values = {
        "roles": {"gateway": {"enabled": True}},
        "keda": {"enabled": True, "authenticationRef": "login"},
        "filesSecret": "certificates",
        "settings": {"HIPPOSTREAM_MAX_SOURCES": 10**6, "HIPPOSTREAM_LEARN": False},
    }
    values["settings"]["HIPPOSTREAM_PROXY_DRAIN_S"] = "900"
    (path := tmp_path / "values.yaml").write_text(yaml.dump(values))
    await run("kubernetes-helm", "helm", "lint", "--strict", DEPLOY / "chart")
    text = await run("kubernetes-helm", "helm", "template", DEPLOY / "chart", "--values", path)
    objects = list(filter(None, yaml.safe_load_all(text)))

    pods = [each["spec"]["template"]["spec"] for each in objects if each["kind"] == "Deployment"]
    assert len(pods) == 3
    for pod in pods:
        [container] = pod["containers"]
        variables = {each["name"]: each["value"] for each in container["env"]}
        settings = assert_starts(container["args"], variables, monkeypatch)
        assert settings.max_sources == 10**6
        assert settings.learn is False
        assert settings.monitor == f"0.0.0.0:{container['ports'][0]['containerPort']}"
        drain = settings.proxy_drain_s if container["args"] == ["gateway"] else 0
        assert 0 < pod["terminationGracePeriodSeconds"] - STOPPING_TIME - drain < 10
        assert pod["volumes"][0]["name"] == container["volumeMounts"][0]["name"]

    topics = Topics("hippostream")
    triggers = (t["metadata"] for each in objects for t in each.get("spec", {}).get("triggers", ()))
    assert {each["topic"]: each["consumerGroup"] for each in triggers} == {
        topics.problems: topics.query_group,
        **{topic: topics.stream_group(topic) for topic in topics.streamed},
    }


def test_the_alerts_and_the_dashboard_are_valid_promql(tmp_path):
    panels = json.loads((DEPLOY / "dashboard.json").read_text())["panels"]
    queries = (t["expr"].replace("$__rate_interval", "5m") for p in panels for t in p["targets"])
    rules = [{"record": f"panel_{n}", "expr": query} for n, query in enumerate(queries)]
    (path := tmp_path / "rules").write_text(yaml.dump({"groups": [{"name": "a", "rules": rules}]}))
    checked = subprocess.run([program("promtool"), "check", "rules", DEPLOY / "alerts.yaml", path])
    assert checked.returncode == 0


def test_every_setting_metric_and_command_that_is_named_exists():
    settings = {name.lower() for name in re.findall(r"HIPPOSTREAM_([A-Z_]+)", TEXT)}
    of_the_sdk = {"url", "key", "tenant", "deadline_s", "data_subject", "scope"}
    assert settings == Settings.model_fields.keys() | of_the_sdk

    defined = {m._name for m in vars(metrics).values() if isinstance(m, MetricWrapperBase)}
    named = re.findall(r"\b(hippostream_\w+?)(?:_total|_count|_bucket)?\b", TEXT)
    assert set(named) - {"hippostream_agent"} == defined

    commands = get_command(app).commands
    lines = re.findall(r"(?:^|`)hippostream ([a-z][a-z-]*)([^`\n#|]*)", TEXT, re.MULTILINE)
    for command, rest in lines:
        found = commands[command]
        found = found.commands[rest.split()[0]] if hasattr(found, "commands") else found
        flags = {"--help", *(name for flag in found.params for name in flag.opts)}
        assert set(re.findall(r"--[a-z-]+", rest)) <= flags, command


def test_the_image_runs_as_no_root_and_has_every_folder_of_the_package():
    assert re.findall(r"^USER (\S+)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE) == [
        "10001"
    ]
    sent = (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    links = [path.name for path in (ROOT / "hippostream").iterdir() if path.is_symlink()]
    assert {f"!{name}" for name in links} < set(sent)


@pytest.mark.slow
def test_the_line_that_puts_the_embedder_in_the_image_runs():
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    [line] = re.findall(r'^RUN python -c "(.+)"$', dockerfile, re.MULTILINE)
    assert subprocess.run([sys.executable, "-c", line]).returncode == 0
