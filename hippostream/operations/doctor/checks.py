"""Checks each service and model, and says how to mend what is wrong."""

import asyncio
import math
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, aclosing, suppress
from typing import Literal, NamedTuple

from hippostream.bookkeeping.proxy_skips import ProxySkips
from hippostream.database import Database
from hippostream.errors import HippostreamError, Outage
from hippostream.kafka.log import Log
from hippostream.kafka.topics import topic_configs
from hippostream.memory import Memory
from hippostream.memory.model.generation import FORMAT
from hippostream.memory.store.store import Store
from hippostream.models import open_llm
from hippostream.models.extra import NO_LLM, has_llm
from hippostream.models.llm import LLM, Meter, PromptRefused
from hippostream.operations.doctor.recall_checks import buried, largest_tenants, unread
from hippostream.operations.doctor.stalled_topics import stalled_topics
from hippostream.runtime.replay import trimmed
from hippostream.settings import Settings
from hippostream.text.final_answer import said, spoken

_PATIENCE = 20
_LONGEST_STALL = 30
_NEARLY_FULL = 0.9
_LONG_PROMPT = 6000  # words, about as many tokens as the longest example and five passages have
_SOUND_REDIS = (8, 8, 2)
_PROXY_SKIPS = {
    "unknown_api": "conversations passed unread, in an API that it does not know",
    "unreadable": "requests or replies passed unread; the gateway's log names the error",
    "history_upstream": "requests were not recorded, as they go on from a history it has not seen",
    "outage": "waits for the memory were given up; check Redis, or HIPPOSTREAM_PROXY_DEADLINE_S",
    "refused": "requests were refused with advice, and sent again without it",
}


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "warning", "failed", "skipped"]
    message: str


class _Warning(Exception):
    """It works, and should be mended."""


class _Skipped(Exception):
    pass


async def examine(settings: Settings) -> AsyncIterator[Finding]:
    """It changes nothing in Kafka or in the memory."""
    async with AsyncExitStack() as exits:
        doctor = _Doctor(settings, exits)
        for check in (
            doctor.kafka,
            doctor.topics,
            doctor.workers,
            doctor.redis,
            doctor.persistence,
            doctor.memory,
            doctor.log,
            doctor.index,
            doctor.languages,
            doctor.proxy,
        ):
            yield await _finding(check, _PATIENCE)
        yield await _finding(doctor.progress, _LONGEST_STALL + _PATIENCE)
        for check in (doctor.embedder, doctor.llm):  # which may have to be downloaded
            yield await _finding(check, None)


async def _finding(check: Callable[[], Awaitable[str]], patience: float | None) -> Finding:
    name = check.__name__
    try:
        return Finding(name, "ok", await asyncio.wait_for(check(), patience))
    except _Skipped as missing:
        return Finding(name, "skipped", f"It needs {missing}.")
    except _Warning as warning:
        return Finding(name, "warning", str(warning))
    except HippostreamError as error:
        return Finding(name, "failed", str(error))
    except TimeoutError:
        return Finding(name, "failed", f"No answer in {patience} s. Check the address and network.")


class _Doctor:
    def __init__(self, settings: Settings, exits: AsyncExitStack) -> None:
        self._settings = settings
        self._exits = exits
        self._log: Log | None = None
        self._database: Database | None = None
        self._has_topics = False

    async def kafka(self) -> str:
        log = await self._exits.enter_async_context(aclosing(Log(self._settings)))
        brokers = await log.broker_count()
        self._log = log
        protocol = log.brokers.security["security_protocol"]
        return f"{self._settings.kafka}, by {protocol}; brokers: {brokers}."

    async def topics(self) -> str:
        if not (log := self._log):
            raise _Skipped("Kafka")
        if missing := await log.missing_topics():
            raise HippostreamError(
                f"Missing, or hidden by ACLs: {', '.join(missing)}. Start a worker, which "
                "creates them, or run what `hippostream topics` prints."
            )
        self._has_topics = True
        if (configs := await log.configs()) is None:
            raise _Warning("They exist. To check their configs, allow DescribeConfigs.")
        needed = topic_configs(log.topics, 1)
        faults = [f for name in configs for f in _misconfigured(name, configs[name], needed[name])]
        if faults:
            raise _Warning(
                f"Events can be lost or stall. Set, with kafka-configs.sh: {'; '.join(faults)}."
            )
        return f"All {len(log.topics.all)} exist, configured as they should be."

    async def workers(self) -> str:
        if not (log := self._log) or not self._has_topics:
            raise _Skipped("the topics")
        groups = {
            "stream-worker": log.topics.stream_group(log.topics.trajectories),
            "query-worker": log.topics.query_group,
        }
        members = {role: await log.member_count(group) for role, group in groups.items()}
        lag = sum(each.lag for each in (await log.activity()).values())
        counts = ", ".join(f"{role}s: {count}" for role, count in members.items())
        if absent := [f"`hippostream {role}`" for role, count in members.items() if not count]:
            raise _Warning(f"{counts}; lag: {lag:,}. Start {' and '.join(absent)}.")
        return f"{counts}; lag: {lag:,}."

    async def progress(self) -> str:
        """It takes time only if events wait."""
        if not (log := self._log) or not self._has_topics:
            raise _Skipped("the topics")
        stalled = await stalled_topics(log, _LONGEST_STALL)
        if not stalled:
            return "No running worker leaves events waiting."
        # One call of an LLM may take longer than we have watched.
        fault = _Warning if stalled == [log.topics.problems] else HippostreamError
        raise fault(
            f"Events wait in {', '.join(stalled)}, and the workers have finished none there for "
            f"{_LONGEST_STALL} s. Read their /readyz and their logs, and restart them if "
            "these name no cause."
        )

    async def redis(self) -> str:
        self._database = database = await Database.connect(self._settings.redis)
        self._exits.push_async_callback(database.close)
        servers = await database.info()
        for about in servers:
            if about.get("maxmemory_policy") not in (None, "", "noeviction"):
                raise HippostreamError("It evicts keys. Set `maxmemory-policy noeviction`.")
            if about.get("role") == "slave":
                raise HippostreamError("It is a replica. Point HIPPOSTREAM_REDIS at the primary.")
            share = (about.get("used_memory") or 0) / (about.get("maxmemory") or math.inf)
            if share > _NEARLY_FULL:
                fault = HippostreamError if share > 1 else _Warning
                raise fault(f"It is {share:.0%} full. Raise its maxmemory, or retract sources.")
        if not all(about.get("maxmemory_policy") for about in servers):
            raise _Warning("It does not say whether it evicts keys. Make sure that it never does.")
        numbers = (re.findall(r"\d+", str(about.get("redis_version"))) for about in servers)
        version = min(tuple(map(int, each)) for each in numbers)
        named = ".".join(map(str, version)) or "unknown"
        found = f"{database.address}, version {named}; primaries: {len(servers)}."
        if version and version < _SOUND_REDIS:
            return f"{found} Before 8.8.2, a VSIM of your own can crash it."
        return found

    async def persistence(self) -> str:
        if not (database := self._database):
            raise _Skipped("Redis")
        for about in await database.info("persistence"):
            if "aof_enabled" not in about:
                raise _Warning(
                    "It does not say whether it has an append-only file, so no write waits for "
                    "its disk. Make sure that it saves every write."
                )
            if not about["aof_enabled"]:
                raise HippostreamError(
                    "A restart loses acknowledged writes. "
                    "Set `appendonly yes` and `appendfsync always`."
                )
            if about.get("aof_last_write_status") == "err":
                raise HippostreamError("It cannot write to its disk. Make room there.")
        with suppress(Outage):  # CONFIG is often not allowed
            configs = await database.config("appendfsync")
            if any(config.get("appendfsync", "always") != "always" for config in configs):
                raise _Warning("Writes wait long for the disk. Set `appendfsync always`.")
        return "The append-only file is on."

    async def memory(self) -> str:
        if not self._database or not self._log or not self._has_topics:
            raise _Skipped("Redis and the topics")
        memory = Memory(self._database, self._settings, self._log.committed)
        await memory.require_whole()
        if (current := await memory.generations.read()) and current.next:
            raise _Warning(
                "A rebuild is unfinished. Run it again, or `hippostream rebuild --abort`."
            )
        if current and current.live.format < FORMAT:
            raise _Warning(
                f"It is in storage format {current.live.format}, and advice needs format {FORMAT}. "
                "Run `hippostream upgrade`."
            )
        return "Redis holds all that was acknowledged."

    async def log(self) -> str:
        if not self._database or not (log := self._log) or not self._has_topics:
            raise _Skipped("Redis and the topics")
        applied = await Memory(self._database, self._settings).generations.applied()
        extents = await log.extents(log.topics.replayed)
        if gone := {p[0] for p, held in applied.items() if held > extents.get(p, range(0)).stop}:
            raise HippostreamError(
                f"The memory holds records that {', '.join(sorted(gone))} no longer has, as after "
                "a topic is deleted, so it cannot be rebuilt from this log. Export it, and "
                "restore that into a new namespace."
            )
        if trimmed({}, applied, extents):
            return "It is trimmed, so a rebuild needs an export that was made since."
        return "The memory can be rebuilt from it."

    async def index(self) -> str:
        store = await self._store()
        sought, warnings = await buried(store, await largest_tenants(store))
        if warnings:
            raise _Warning(" ".join(warnings))
        return f"It finds what an exact search finds, in a sample of {sought:,} entries."

    async def languages(self) -> str:
        store = await self._store()
        if warnings := await unread(store, await largest_tenants(store)):
            raise _Warning(" ".join(warnings))
        return "A sample of the sources has none that the embedder is known not to read."

    async def proxy(self) -> str:
        if not self._database:
            raise _Skipped("Redis")
        counts = await ProxySkips(self._database, self._settings.namespace).of_last_day()
        if faults := [f"{counts[c]:,} {text}." for c, text in _PROXY_SKIPS.items() if counts[c]]:
            raise _Warning(f"In the last day: {' '.join(faults)}")
        others = counts["other_path"]
        return (
            f"No conversation passed unread in the last day. Other requests that did: {others:,}."
        )

    async def _store(self) -> Store:
        if not self._database:
            raise _Skipped("Redis")
        memory = Memory(self._database, self._settings)
        if not (current := await memory.generations.read()):
            raise _Skipped("a memory")
        return memory.store(current.live)

    async def embedder(self) -> str:
        memory = Memory(self._database or Database(self._settings.redis), self._settings)
        current = await memory.generations.read() if self._database else None
        generation = current.live if current else await memory.embedders.new_generation(None)
        view = await memory.view(generation)
        return f"{view.embedder.name}, with {len(generation.probe)} dimensions."

    async def llm(self) -> str:
        if not has_llm(self._settings):
            raise _Warning(f"{NO_LLM} Advice and recall need none.")
        llm = await open_llm(self._settings)
        self._exits.push_async_callback(llm.close)
        max_tokens = self._settings.token_limit
        try:
            reply, meter = await _ask(llm, "Say yes.", max_tokens)
        except PromptRefused as refusal:
            raise HippostreamError(f"{refusal}. Check HIPPOSTREAM_LLM_MODEL.") from None
        if not spoken(reply) and meter.truncated:
            raise HippostreamError(
                f"{llm.name} used up its {max_tokens:,} tokens on thinking. Raise "
                "HIPPOSTREAM_MAX_TOKENS, or lower HIPPOSTREAM_LLM_REASONING_EFFORT."
            )
        if not said(reply):
            raise HippostreamError(f"{llm.name} replies with no text. Check the server's log.")
        if not self._settings.llm_url:
            raise _Warning(f"{llm.name} is only for trying things out. Set HIPPOSTREAM_LLM_URL.")
        await _check_window(llm, meter.prompt_tokens)
        return f"{llm.name} answers."


async def _ask(llm: LLM, question: str, max_tokens: int) -> tuple[str, Meter]:
    meter = Meter()
    chunks = llm.stream([{"role": "user", "content": question}], max_tokens, meter)
    return "".join([chunk.text async for chunk in chunks]), meter


async def _check_window(llm: LLM, tokens_of_a_short_prompt: int) -> None:
    """Ollama drops what does not fit its window, and only its count of tokens shows that."""
    # It begins with something new, since a server may not count what it has cached.
    filler = " ".join([secrets.token_hex(4), *["word"] * _LONG_PROMPT])
    try:
        _, meter = await _ask(llm, f"{filler}\nSay yes.", 16)
    except PromptRefused:
        return  # a server that refuses is asked again with less
    except Outage as outage:
        raise _Warning(f"{llm.name} answers, but not a long prompt. {outage}") from None
    if tokens_of_a_short_prompt < meter.prompt_tokens < _LONG_PROMPT:
        raise _Warning(
            f"{llm.name} read only {meter.prompt_tokens:,} tokens of a prompt of over "
            f"{_LONG_PROMPT:,}: the server truncates silently. For Ollama, set "
            "OLLAMA_CONTEXT_LENGTH to 16384 or more."
        )


def _misconfigured(topic: str, held: dict[str, str], needed: dict[str, str]) -> list[str]:
    def is_sound(name: str) -> bool:
        is_a_minimum = name in ("max.message.bytes", "min.insync.replicas")
        return int(held[name]) >= int(needed[name]) if is_a_minimum else held[name] == needed[name]

    if topic.endswith((".problems", ".feedback")):  # which no replay reads
        needed = {name: value for name, value in needed.items() if "retention" not in name}
    return [
        f"{name}={needed[name]} on {topic}"
        for name in needed
        if name in held and not is_sound(name)
    ]
