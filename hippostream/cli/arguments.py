"""The commands and their flags."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from hippostream.errors import HippostreamError
from hippostream.evaluation.arms import ARMS
from hippostream.schemas import DEFAULT_TENANT, Mode, Outcome, RecallKind
from hippostream.schemas.limits import MAX_NAME_LENGTH, MAX_RECALLED
from hippostream.schemas.wire import describe
from hippostream.settings import ENV_PREFIX, Settings

_MAPPED = """
    problem solution reasoning steps messages answer problem_type outcome correct reward first_error
    expected_answer text title triples id tenant updated_at metadata
    """.split()
_ONE_TENANT = {"default": DEFAULT_TENANT, "help": "whose memory"}
_ANY_TENANT = {"default": None, "help": "only this tenant; by default all"}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hippostream", allow_abbrev=False, description="A streaming memory for LLM reasoning."
    )
    _add_settings(parser, listed=False)
    parser.set_defaults(verbose=False)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str,
        handler: str,
        summary: str,
        *,
        server: bool = False,
        tenant: dict[str, Any] | None = _ONE_TENANT,
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(handler=handler, runs_until_stopped=server)
        sub.set_defaults(has_deadline=server and name != "up")
        if tenant and not server:
            sub.add_argument("--tenant", type=_name, **tenant)
        if not server:
            sub.add_argument("--json", action="store_true", help="print one JSON value")
        _add_settings(sub, listed=True)
        return sub

    up = command("up", "serve:up", "Run Kafka, Redis, workers and the gateway here.", server=True)
    up.add_argument("--services-only", action="store_true", help="only Kafka and Redis")
    command("demo", "demo:demo", "Show the pipeline at work, on a stack of its own.")
    command(
        "stream-worker", "serve:stream_worker", "Index trajectories and documents.", server=True
    )
    command("query-worker", "serve:query_worker", "Answer problems.", server=True)

    _add_serving(command)
    _add_import(command)

    ask = command("ask", "queries:ask", "Solve a problem, and show what was recalled.")
    ask.add_argument("text", type=_text, metavar="TEXT")
    ask.add_argument("--id", type=_name, help="asked again under it, the answer is repeated")
    ask.add_argument("--memory", choices=get_args(Mode), default="auto")
    ask.add_argument("--problem-type", type=_name, metavar="TYPE")
    ask.add_argument(
        "--expected-answer", type=_text, metavar="TEXT", help="check the answer, and learn from it"
    )
    ask.add_argument("--interleave", action="store_true", help="recall passages after each step")
    _add_timeout(ask, "with no answer")

    recall = command(
        "recall", "queries:recall", "List the best stored steps and passages for a text."
    )
    query = recall.add_mutually_exclusive_group(required=True)
    query.add_argument("text", nargs="?", type=_text, metavar="TEXT")
    query.add_argument(
        "--run",
        type=Path,
        metavar="FILE",
        help="a run so far: JSON of messages, or problem and steps",
    )
    recall.add_argument("--kind", choices=get_args(RecallKind), help="only one kind")
    recall.add_argument("--limit", type=_limit, default=5, metavar="N")
    recall.add_argument(
        "--correct-only", action="store_true", help="only steps of correct trajectories"
    )

    evaluate = command("eval", "evaluating:evaluate", "Measure the gain on your own problems.")
    evaluate.add_argument("file", type=Path, metavar="FILE")
    evaluate.add_argument("--arms", type=_arms, help=f"some of {','.join(ARMS)}")
    evaluate.add_argument("--limit", type=_count, metavar="N", help="only the first N problems")
    evaluate.add_argument("--out", type=Path, metavar="FOLDER", help="for results, and to resume")
    evaluate.add_argument(
        "--run-code", action="store_true", help="run the LLM's code against tests, unsandboxed"
    )
    evaluate.add_argument(
        "--retrieval-only", action="store_true", help="only find the supporting documents: no LLM"
    )
    _add_timeout(evaluate, "with no answer")

    show = command("show", "queries:show", "Print a stored trajectory or document.")
    show.add_argument("source_id", type=_name, metavar="SOURCE_ID")
    command("stats", "queries:stats", "Count what a tenant's memory holds.")
    _add_curating(command)
    _add_upkeep(command)
    _add_operating(command)
    return parser


def _add_serving(command: Callable[..., argparse.ArgumentParser]) -> None:
    command("gateway", "serve:gateway", "Serve HTTP and the console.", server=True)
    mcp = command("mcp", "serve:mcp", "Serve MCP on standard input and output.", server=True)
    mcp.add_argument("--tenant", type=_name, default=DEFAULT_TENANT, help="whose memory")

    create = command("create-key", "api_keys:create", "Make a key to the gateway, for one tenant.")
    create.add_argument(
        "--scope", choices=("read", "write"), required=True, help="write includes reading"
    )
    create.add_argument("--name", type=_name, help="to know it by")
    command("keys", "api_keys:keys", "List the gateway's keys.", tenant=_ANY_TENANT)
    revoke = command("revoke-key", "api_keys:revoke", "Make a key useless.", tenant=None)
    revoke.add_argument("key_id", type=_name, metavar="KEY_ID")


def _add_import(command: Callable[..., argparse.ArgumentParser]) -> None:
    import_ = command(
        "import", "importing:import_files", "Remember solutions, agents' runs, chats and documents."
    )
    import_.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="or a folder, or - for standard input"
    )
    import_.add_argument(
        "--dry-run", action="store_true", help="show what is recognised; needs no services"
    )
    import_.add_argument(
        "--map",
        type=_mappings,
        action="append",
        default=[],
        metavar="FIELD=YOURS",
        help="read a field from one of yours, such as problem=task.prompt; may be repeated",
    )
    import_.add_argument("--outcome", choices=get_args(Outcome), help="of the rows that have none")
    import_.add_argument(
        "--keep-ids", action="store_true", help="take numeric ids as they are, not as row numbers"
    )
    _add_timeout(import_, "with no receipt")


def _add_curating(command: Callable[..., argparse.ArgumentParser]) -> None:
    feedback = command(
        "feedback", "curating:feedback", "Say whether an answer or a trajectory was right."
    )
    subject = feedback.add_mutually_exclusive_group(required=True)
    subject.add_argument("problem_id", nargs="?", type=_name, metavar="PROBLEM_ID")
    subject.add_argument("--source-id", type=_name, metavar="ID", help="judge this trajectory")
    verdict = feedback.add_mutually_exclusive_group(required=True)
    verdict.add_argument("--correct", action="store_true")
    verdict.add_argument("--incorrect", action="store_true")
    feedback.add_argument(
        "--used", nargs="+", metavar="ITEM_ID", help="what a run of your own drew on"
    )

    retract = command("retract", "curating:retract", "Take sources out, and all made from them.")
    retract.add_argument("source_ids", nargs="+", type=_name, metavar="SOURCE_ID")
    for dated in (feedback, retract):
        dated.add_argument("--updated-at", metavar="TIME", help="in place of now")
    influenced = command(
        "influenced", "curating:influenced", "List the answers that a source influenced."
    )
    influenced.add_argument("source_id", type=_name, metavar="SOURCE_ID")
    command("retired", "curating:retired", "List the items that kept failing.")
    reinstate = command("reinstate", "curating:reinstate", "Bring a retired item back.")
    reinstate.add_argument("item_id", type=_name, metavar="ITEM_ID")
    remove = command(
        "remove-tenant", "curating:remove_tenant", "Remove all that a tenant has.", tenant=None
    )
    remove.add_argument("tenant", type=_name, metavar="TENANT")
    for waiting in (feedback, retract, reinstate, remove):
        _add_timeout(waiting, "with no receipt")


def _add_upkeep(command: Callable[..., argparse.ArgumentParser]) -> None:
    export = command("export", "upkeep:export", "Write the memory to a file.", tenant=_ANY_TENANT)
    export.add_argument("file", type=Path, metavar="FILE", help="compressed if it ends in .gz")
    restore = command(
        "restore", "upkeep:restore", "Add an export to the memory.", tenant=_ANY_TENANT
    )
    restore.add_argument("file", type=Path, metavar="FILE")
    _add_timeout(restore, "with no receipt")

    rebuild = command(
        "rebuild",
        "upkeep:rebuild",
        "Make the memory anew from the log while it serves; --embedder and --shards change it.",
        tenant=None,
    )
    rebuild.add_argument(
        "--from", dest="export", type=Path, metavar="EXPORT", help="replay only what came after it"
    )
    rebuild.add_argument(
        "--allow-gaps", action="store_true", help="do without what the log has lost"
    )
    rebuild.add_argument("--abort", action="store_true", help="give up an unfinished rebuild")


def _add_operating(command: Callable[..., argparse.ArgumentParser]) -> None:
    command("doctor", "operating:doctor", "Check every service and model.", tenant=None)
    command("topics", "operating:topics", "Print the topics, groups and ACLs.", tenant=None)
    letters = command(
        "dead-letters",
        "operating:dead_letters",
        "List the refused events, or publish them again.",
        tenant=_ANY_TENANT,
    )
    letters.add_argument("origins", nargs="*", type=_text, metavar="ORIGIN", help="only these")
    letters.add_argument("--code", type=_name, help="only those refused for this cause")
    letters.add_argument("--limit", type=_count, default=100, metavar="N", help="the most to list")
    letters.add_argument(
        "--republish", action="store_true", help="publish them all again, with their original times"
    )


def settings_from(arguments: argparse.Namespace) -> Settings:
    flags = {
        name: value for name, value in vars(arguments).items() if name in Settings.model_fields
    }
    try:
        return Settings(**flags)
    except ValidationError as error:
        if not (place := error.errors()[0]["loc"]):
            raise HippostreamError(f"{describe(error)}.") from None
        name = str(place[0])
        raise HippostreamError(
            f"{describe(error)}. Correct {_flag(name)} or {ENV_PREFIX}{name.upper()}."
        ) from None


def _add_settings(parser: argparse.ArgumentParser, *, listed: bool) -> None:
    """They may stand before or after the command."""
    group = parser.add_argument_group(
        "settings", f"Each is also a variable: --llm-url is {ENV_PREFIX}LLM_URL."
    )
    for name, field in Settings.model_fields.items():
        default = "" if field.default_factory or not field.default else f" [{field.default}]"
        group.add_argument(
            _flag(name),
            default=argparse.SUPPRESS,
            metavar=name.rpartition("_")[2].upper(),
            help=f"{field.description}{default}" if listed else argparse.SUPPRESS,
        )
    group.add_argument(
        "--verbose", action="store_true", default=argparse.SUPPRESS, help="Log the libraries too."
    )


def _add_timeout(parser: argparse.ArgumentParser, condition: str) -> None:
    parser.add_argument(
        "--timeout",
        type=float,
        default=600,
        metavar="S",
        help=f"give up after S seconds {condition}",
    )


def _flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def _text(value: str) -> str:
    if not value.strip():
        raise argparse.ArgumentTypeError("is blank")
    return _unicode(value)


def _name(value: str) -> str:
    if not 1 <= len(value) <= MAX_NAME_LENGTH:
        raise argparse.ArgumentTypeError(f"must have 1 to {MAX_NAME_LENGTH} characters")
    return _unicode(value)


def _unicode(value: str) -> str:
    try:
        value.encode()
    except UnicodeEncodeError:
        raise argparse.ArgumentTypeError("is not valid UTF-8") from None
    return value


def _count(value: str) -> int:
    if not value.isdecimal() or not int(value):
        raise argparse.ArgumentTypeError("must be a whole number from 1")
    return int(value)


def _limit(value: str) -> int:
    if _count(value) > MAX_RECALLED:
        raise argparse.ArgumentTypeError(f"must be at most {MAX_RECALLED}")
    return int(value)


def _mappings(value: str) -> list[tuple[str, str]]:
    pairs = [pair.partition("=") for pair in re.split(r",(?=\s*\w+=)", _unicode(value))]
    for name, equals, yours in pairs:
        if not equals or (yours and name.strip().lower() not in _MAPPED):
            raise argparse.ArgumentTypeError(f"must be FIELD=YOURS, of {', '.join(_MAPPED)}")
    return [(name.strip().lower(), yours.strip()) for name, _, yours in pairs]


def _arms(value: str) -> list[str]:
    chosen = list(dict.fromkeys(name.strip() for name in value.split(",")))
    if not set(chosen) <= set(ARMS):
        raise argparse.ArgumentTypeError(f"must be some of {','.join(ARMS)}")
    return chosen
