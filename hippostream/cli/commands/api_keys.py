"""The commands that give and take access to the gateway."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from hippostream.cli.app import CommandContext, command
from hippostream.cli.flags import AnyTenant, Name, Tenant
from hippostream.cli.output import CommandResult
from hippostream.errors import HippostreamError
from hippostream.schemas import DEFAULT_TENANT

if TYPE_CHECKING:
    from hippostream.bookkeeping.api_keys import ApiKey, ApiKeyStore

MAX_RATE_LIMIT = 10**7


@command()
async def create_key(
    context: CommandContext,
    scope: Annotated[
        Literal["read", "write", "admin"],
        Option(help="an agent needs write; admin also writes lessons"),
    ],
    name: Annotated[Name | None, Option(help="to know it by")] = None,
    rate_limit: Annotated[
        int | None, Option(min=1, max=MAX_RATE_LIMIT, help="requests a minute")
    ] = None,
    tenant: Tenant = DEFAULT_TENANT,
) -> CommandResult:
    """Make a key to the gateway, for one tenant."""
    from hippostream.kafka.topics import note_that_keys_are_required

    secret, key = await (await _keys(context)).create(tenant, scope, name, rate_limit)
    await (await _keys(context)).note_keyless(False)
    notes = [] if "json" in context.meta else [f"{_described(key)}. It is shown only this once."]
    try:
        await note_that_keys_are_required(context.settings)
    except HippostreamError as error:
        notes.append(f"Only Redis knows so far that keys are required. {error}")
    return CommandResult({"key": secret, **key.model_dump()}, secret, notes=notes)


@command()
async def keys(context: CommandContext, tenant: AnyTenant = None) -> CommandResult:
    """List the gateway's keys."""
    found = [key for key in await (await _keys(context)).all() if tenant in (None, key.tenant)]
    return CommandResult({"keys": found}, "\n".join(map(_described, found)) or "There are no keys.")


@command()
async def revoke_key(context: CommandContext, key_id: Name) -> CommandResult:
    """Make a key useless."""
    from hippostream.kafka.topics import note_revocation

    key = await (await _keys(context)).revoke(key_id)
    try:
        await note_revocation(context.settings, key.id)
    except HippostreamError as error:
        raise HippostreamError(
            f"The key is revoked, but only in Redis, where a failover could undo that. {error}"
        ) from error
    return CommandResult(key, _described(key))


async def _keys(context: CommandContext) -> "ApiKeyStore":
    return (await context.client.memory()).api_keys


def _described(key: "ApiKey") -> str:
    notes = [f"{key.scope} for {key.tenant!r}", key.name]
    notes += [f"{key.rate_limit:,} requests a minute" if key.rate_limit else None]
    notes += ["revoked" if key.revoked else None]
    return f"{key.id}: {', '.join(filter(None, notes))}"
