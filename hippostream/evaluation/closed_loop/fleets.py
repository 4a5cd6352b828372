"""Plays every task in every arm. Each arm has a fleet in each world, with a memory of its own."""

import asyncio
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import openai
from pydantic import BaseModel

from hippostream.client import Client
from hippostream.errors import HippostreamError
from hippostream.evaluation.closed_loop.agent import Agent, Play, scripted_play
from hippostream.evaluation.closed_loop.repository import Repository
from hippostream.evaluation.closed_loop.shop import Shop
from hippostream.evaluation.closed_loop.world import World
from hippostream.evaluation.results import ResultFile
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.models.remote.server import RemoteLLM
from hippostream.outages import together
from hippostream.schemas import Trajectory
from hippostream.settings import Settings

WORLDS: tuple[type[World], ...] = (Shop, Repository)

_POLLING_INTERVAL, _RECORDING_TIME = 0.1, 120


class LoopConditions(BaseModel):
    model: str
    seed: int
    scripted: int
    """How many scripted runs each memory starts with."""


class TaskResult(BaseModel):
    world: str
    arm: str
    number: int
    play: Play
    shown: list[str] = []
    """The example, or each piece of advice, as the model saw it."""
    told: dict[str, int] = {}
    """The lessons that the run was told, which a new memory needs in order to resume."""


async def model_of(settings: Settings) -> str:
    """Returns the model's name, once its server has answered."""
    if not settings.llm_url:
        raise HippostreamError("The worlds need a model that can call tools. Pass --llm-url.")
    llm = await RemoteLLM.connect(settings.llm_url, settings.llm_model, _key_of(settings))
    await llm.close()
    return llm.name


def for_the_loop(settings: Settings) -> Settings:
    """What a deployment has set for its own proxy must not silence this one, or redirect it."""
    changes = {
        "upstream_url": settings.llm_url,
        "proxy_watch": False,
        "control_share": 0,
        "review_lessons": False,
        "proxy_deadline_s": 60,  # a model on the same machine may leave the memory little of it
        "proxy_drain_s": 1,
    }
    return settings.model_copy(update=changes)


async def play_worlds(
    client: Client,
    log: ResultFile[TaskResult],
    conditions: LoopConditions,
    arms: Sequence[str],
    tasks: int,
    progress: Callable[[], None],
) -> None:
    """The client's memory must be empty, and its gateway must relay to the LLM."""
    settings = client.settings
    key = _key_of(settings) or "none"  # or the package would send OPENAI_API_KEY to any server
    ours = {
        "model": conditions.model,
        "max_tokens": settings.max_tokens if "max_tokens" in settings.model_fields_set else None,
        "reasoning_effort": settings.llm_reasoning_effort,
    }
    given = ours | json.loads(settings.llm_parameters or "{}")
    parameters = {name: value for name, value in given.items() if value is not None}
    url, turns = f"http://{settings.gateway}/proxy/v1", asyncio.Semaphore(settings.concurrency)
    proxy = openai.AsyncOpenAI(base_url=url, api_key=key, timeout=settings.llm_timeout_s)
    async with proxy, together() as group:
        agent = Agent(proxy, settings, parameters)
        for world in WORLDS:
            for arm in arms:
                fleet = _Fleet(client, agent, log, world, arm, conditions)
                group.create_task(fleet.work(tasks, turns, progress))


@dataclass(frozen=True)
class _Fleet:
    client: Client
    agent: Agent
    log: ResultFile[TaskResult]
    world: type[World]
    arm: str
    conditions: LoopConditions

    @property
    def tenant(self) -> str:
        return f"{self.world.name}-{self.arm}"

    @property
    def results(self) -> list[TaskResult]:
        return [r for r in self.log.lines if (r.world, r.arm) == (self.world.name, self.arm)]

    async def work(
        self, tasks: int, turns: asyncio.Semaphore, progress: Callable[[], None]
    ) -> None:
        """Does one task after another, so that each finds all earlier ones in the memory."""
        for number in range(-self.conditions.scripted, 0):
            play = scripted_play(self._world(number))
            await self._remember(self._result(number, play))
        for result in self.results[:tasks]:
            await self._remember(result)
            progress()
        for number in range(len(self.results), tasks):
            async with turns:
                self.log.append(result := await self._play(number))
            await (self._recorded if self.arm == "lessons" else self._remember)(result)
            progress()

    def _world(self, number: int) -> World:
        return self.world(self.conditions.seed, number)

    def _result(self, number: int, play: Play) -> TaskResult:
        return TaskResult(world=self.world.name, arm=self.arm, number=number, play=play)

    async def _play(self, number: int) -> TaskResult:
        world, run_id = self._world(number), _run_id(number)
        example = await self._nearest_run(world.task) if self.arm == "nearest" else ""
        # The other arms pass the proxy too, each run as a tenant that has nothing to be told.
        tenant = self.tenant if self.arm == "lessons" else f"{self.tenant}-{number}"
        labels = {"Tenant": tenant, "Run": run_id, "Subject": _person(number)}
        headers = {f"X-Hippostream-{name}": value for name, value in labels.items()}
        play = await self.agent.play(world, headers, example, teaches=self.arm == "lessons")
        result = self._result(number, play)
        if example:
            result.shown = [example]
        elif advised := await self.client.run(run_id, tenant=tenant):
            result.shown, result.told = [each.text for each in advised.advice], advised.told
        return result

    async def _nearest_run(self, task: str) -> str:
        """Returns the text of the run that is likest the task, of those that solved theirs."""
        found = await self.client.recall(problem=task, tenant=self.tenant, correct_only=True)
        run = await self.client.source(found[0].source_id, tenant=self.tenant) if found else None
        if not isinstance(run, StoredTrajectory):
            return ""
        return "\n".join(["An earlier run that solved a similar task:", run.problem, *run.steps])

    async def _remember(self, result: TaskResult) -> None:
        """Only the arm `nearest` is given outcomes, as the proxy does not know them."""
        if self.arm == "off" or not result.play.calls:
            return
        run = Trajectory(
            id=_run_id(result.number),
            tenant=self.tenant,
            data_subject=_person(result.number),
            messages=result.play.messages,
            tools=self._world(result.number).definitions,
            reward=result.play.solved if self.arm == "nearest" else None,
            told=result.told or None,
        )
        await self.client.remember(run)

    async def _recorded(self, result: TaskResult) -> None:
        """Waits until the memory has every result that the proxy has seen."""
        roles = [message["role"] for message in result.play.messages]
        while roles[-1] == "tool" and not result.play.solved:  # the agent never sent these
            roles.pop()
        with suppress(TimeoutError):  # the next task then goes without, as in a real fleet
            async with asyncio.timeout(_RECORDING_TIME):
                while await self._stored_results(result.number) < roles.count("tool"):
                    await asyncio.sleep(_POLLING_INTERVAL)

    async def _stored_results(self, number: int) -> int:
        """A run with a mended call goes on in a further part, which is its person's too."""
        page = await self.client.sources(tenant=self.tenant, data_subject=_person(number))
        parts = [await self.client.source(each.id, tenant=self.tenant) for each in page.sources]
        runs = (each.turns for each in parts if isinstance(each, StoredTrajectory))
        return max((sum(turn.result is not None for turn in run) for run in runs), default=0)


def _key_of(settings: Settings) -> str | None:
    return settings.llm_api_key.get_secret_value() if settings.llm_api_key else None


def _run_id(number: int) -> str:
    return f"task-{number}"


def _person(number: int) -> str:
    return f"person-{number}"
