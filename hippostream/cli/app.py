"""What every command shares: the settings as flags, --json, a client, and how it is run."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from functools import cached_property, partial
from inspect import Parameter, Signature
from typing import Any, cast

from pydantic import ValidationError
from typer import CallbackParam, Context, Option, Typer
from typer.core import TyperCommand, TyperGroup
from typer.main import get_command

import hippostream
from hippostream.cli.help_pages import ABOUT, write_commands, write_settings
from hippostream.errors import HippostreamError
from hippostream.schemas.wire import describe
from hippostream.settings import ENV_PREFIX, Settings


class CommandContext(Context):
    """One use of a command. Its `meta` has the shared flags that were given."""

    command: "Command"
    settings: Settings

    @cached_property
    def client(self) -> "hippostream.Client":
        client = hippostream.Client(self.settings)
        self._closing.push_async_callback(client.close)
        return client

    @property
    def max_tokens(self) -> int | None:
        """Only the flag overrules a worker's own setting; the variable does not."""
        return self.settings.max_tokens if "max_tokens" in self.meta else None

    def read_settings(self) -> Settings:
        try:
            return Settings(**{n: v for n, v in self.meta.items() if n in Settings.model_fields})
        except ValidationError as error:
            if not (location := error.errors()[0]["loc"]):
                raise HippostreamError(f"{describe(error)}.") from None
            name = str(location[0])
            flag, variable = f"--{name.replace('_', '-')}", ENV_PREFIX + name.upper()
            raise HippostreamError(f"{describe(error)}. Correct {flag} or {variable}.") from None

    async def run(self, settings: Settings) -> int:
        self.settings = settings
        async with AsyncExitStack() as self._closing:
            result = await TyperCommand.invoke(self.command, self)
        return result.show(as_json="json" in self.meta) if result else 0


class Command(TyperCommand):
    context_class = CommandContext
    runs_until_stopped = has_deadline = drains_the_proxy = False
    reads_only: Sequence[str] = ()
    """The settings that its help shows, if it has no use for the others."""

    def new_event_loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.new_event_loop()

    def __init__(self, **parts: Any) -> None:
        super().__init__(**parts | {"short_help": parts["help"]})
        self.params += [f for f in _SHARED if f.name != "json" or not self.runs_until_stopped]
        for flag in self.params:
            flag.secondary_opts = []  # --dry-run needs no --no-dry-run

    def format_options(self, ctx: Any, formatter: Any) -> None:
        settings = [flag for flag in self.params if flag.name in Settings.model_fields]
        own = [flag for flag in self.params if flag not in settings]
        TyperCommand(self.name, params=own).format_options(ctx, formatter)
        shown = [f for f in settings if not self.reads_only or f.name in self.reads_only]
        rows = [row for flag in shown if (row := flag.get_help_record(ctx))]
        write_settings(formatter, rows, in_full=self.runs_until_stopped or bool(self.reads_only))

    def invoke(self, ctx: Any) -> Any:
        return ctx  # to be run once there is an event loop


class _Root(TyperGroup):
    def __init__(self, **parts: Any) -> None:
        super().__init__(**parts)
        self.params = [flag for flag in _SHARED if flag.name != "json"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        write_commands(formatter, {name: each.help or "" for name, each in self.commands.items()})


def _shared_flags() -> list[Any]:
    def note(context: Context, flag: CallbackParam, value: object) -> None:
        if value not in (None, False):
            context.meta[flag.name] = value

    shared = partial(Option, callback=note, expose_value=False)
    flags = {
        "json": shared(False, "--json", help="Print one JSON value."),
        "verbose": shared(False, "--verbose", help="Log the libraries too."),
    }
    for name, field in Settings.model_fields.items():
        default = "" if field.default_factory or not field.default else f" [{field.default}]"
        flags[name] = shared(
            None, parser=str, metavar="VALUE", help=f"{field.description}{default}"
        )

    def holder() -> None: ...  # typer makes flags only from a signature

    parameters = [Parameter(name, Parameter.KEYWORD_ONLY, default=f) for name, f in flags.items()]
    vars(holder)["__signature__"] = Signature(parameters)
    (alone := Typer(add_completion=False)).command()(holder)
    return get_command(alone).params


_SHARED = _shared_flags()

app = Typer(cls=_Root, help=ABOUT, add_completion=False, rich_markup_mode=None)
command = partial(app.command, cls=Command)


def parse(words: Sequence[str]) -> CommandContext:
    root = get_command(app)
    context = root.make_context("hippostream", list(words), help_option_names=["-h", "--help"])
    return cast(CommandContext, root.invoke(context))
