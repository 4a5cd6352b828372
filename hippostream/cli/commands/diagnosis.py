"""The commands that check a deployment, say what it needs, and list what it has refused."""

import shlex
import sys
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hippostream.cli.app import CommandContext, command
from hippostream.cli.flags import AnyTenant, Name, Text
from hippostream.cli.output import CommandResult, excerpt, printable
from hippostream.errors import HippostreamError
from hippostream.schemas import Topics

if TYPE_CHECKING:
    from hippostream.operations.dead_letters import DeadLetter

_SKIPPED = "{:,} were skipped: too large for their topic, or from the journal."


@command()
async def doctor(context: CommandContext) -> CommandResult:
    """Check every service and model."""
    from hippostream.operations.doctor.checks import examine

    checks = []
    async for finding in examine(context.settings):
        checks.append(finding._asdict())
        if "json" not in context.meta:
            print(printable(f"{finding.status:8}{finding.check:13}{finding.message}"), flush=True)
    failed = any(check["status"] == "failed" for check in checks)
    return CommandResult({"ok": not failed, "checks": checks}, "", failed)


@command()
async def topics(context: CommandContext) -> CommandResult:
    """Print the topics, groups and ACLs."""
    from hippostream.kafka.topics import USUAL_REPLICAS, topic_configs
    from hippostream.operations.acls import acls_by_role, redis_acl

    settings = context.settings
    names, replicas = Topics(settings.namespace), settings.replication or USUAL_REPLICAS
    needs: dict[str, Any] = {
        "topics": [
            {"name": name, "partitions": settings.partitions, "replication": replicas, "configs": c}
            for name, c in topic_configs(names, replicas).items()
        ],
        "groups": names.groups,
        "acls": {
            role: [a._asdict() for a in acls] for role, acls in acls_by_role(settings).items()
        },
        "redis_acl": redis_acl(settings),
    }
    return CommandResult(needs, "\n".join(_as_script(needs, settings.kafka)))


@command()
async def dead_letters(
    context: CommandContext,
    origins: Annotated[list[Text] | None, Argument(help="only these")] = None,
    code: Annotated[Name | None, Option(help="only those with this cause")] = None,
    limit: Annotated[int, Option(min=1, help="the most to list")] = 100,
    republish: Annotated[bool, Option(help="publish all again, with their original times")] = False,
    tenant: AnyTenant = None,
) -> CommandResult:
    """List the refused events, or publish them again."""
    choice: dict[str, Any] = {"tenant": tenant, "code": code, "origins": origins or ()}
    if origins:
        listed = await context.client.dead_letters(**choice, limit=sys.maxsize)
        if unknown := set(origins) - {letter.origin for letter in listed}:
            raise HippostreamError(f"No such dead letter is listed: {', '.join(sorted(unknown))}.")
    if republish:
        counts = await context.client.republish(**choice)
        notes = [_SKIPPED.format(counts["skipped"])] if counts["skipped"] else []
        return CommandResult(
            counts, f"Published {counts['republished']:,} again.", bool(notes), notes
        )
    letters = await context.client.dead_letters(**choice, limit=limit)
    text = "\n\n".join(map(_described, letters)) or "There are no such dead letters."
    return CommandResult({"dead_letters": letters}, text)


def _as_script(needs: dict[str, Any], servers: str) -> list[str]:
    def run(tool: str, *words: str) -> str:
        return f"{tool} $KAFKA {shlex.join(words)}"

    lines = [f"KAFKA='--bootstrap-server {servers}'  # and your --command-config", "", "# Topics"]
    for topic in needs["topics"]:
        sizes = (
            f"--partitions={topic['partitions']}",
            f"--replication-factor={topic['replication']}",
        )
        configs = (f"--config={name}={value}" for name, value in topic["configs"].items())
        create = "--create", "--if-not-exists", f"--topic={topic['name']}"
        lines.append(run("kafka-topics.sh", *create, *sizes, *configs))
    lines += [
        "",
        "# Consumer groups. The brokers' offsets.retention.minutes must outlast any pause.",
        *(f"#   {g}" for g in needs["groups"]),
    ]
    for role, acls in needs["acls"].items():
        lines += ["", f"# ACLs of the role {role}; put in your own principal"]
        for operation, pattern in dict.fromkeys((a["operation"], a["pattern"]) for a in acls):
            alike = (a for a in acls if (a["operation"], a["pattern"]) == (operation, pattern))
            grant = f"--allow-principal=User:{role}", f"--operation={operation}"
            resources = (f"--{acl['resource']}={acl['name']}" for acl in alike)
            kind = f"--resource-pattern-type={pattern}"
            lines.append(run("kafka-acls.sh", "--add", *grant, kind, *resources))
    user = f"#   ACL SETUSER NAME on >PASSWORD {needs['redis_acl']}"
    return [*lines, "", "# Redis, for every role", user]


def _described(letter: "DeadLetter") -> str:
    time = datetime.fromtimestamp(letter.refused_at / 1000, UTC).isoformat(timespec="seconds")
    whose = f", {letter.event_id!r} of {letter.tenant!r}" if letter.event_id else ""
    heading = f"{letter.origin}, refused {time}{whose}"
    return f"{heading}\n  {letter.code}: {letter.message}\n  {excerpt(letter.excerpt)}"
