"""An agent on the local model plays unseen text games, with advice and without.

python -m benchmarks.advice.games OUT_FOLDER

It needs Java and no service, and installs textworld-express beside the results. Run again, it goes
on from where it stopped.
"""

import argparse
import asyncio
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import orjson
from scipy.stats import ttest_rel

from benchmarks.advice.player import Player, narrated
from benchmarks.advice.textworld import (
    FAILURE_PATTERN,
    KINDS,
    Game,
    Play,
    Turn,
    games_of,
    messages_of,
    open_simulator,
)
from benchmarks.splits import Row, read_rows
from hippostream import Trajectory
from hippostream.actions.reading import read_run
from hippostream.advice.choosing import Chooser
from hippostream.advice.evidence import Evidence
from hippostream.advice.moment import moment_of
from hippostream.advice.wording import items_of, worded
from hippostream.evaluation.local_precedents import LocalPrecedents
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.models.embedder import Embedder
from hippostream.schemas.advice import DEFAULT_MAX_CHARS, Advice
from hippostream.settings import DEFAULT_EMBEDDER, Settings

WALKTHROUGHS, OWN_RUNS, SCORED = 20, 3, 10  # of each kind
RANDOM_PLAYS = 20  # of each game


@dataclass
class RunAdvice:
    """What `POST /v1/advise` tells one run. Without a chooser, that is nothing."""

    chooser: Chooser | None
    given: list[Advice] = field(default_factory=list)

    async def at(self, messages: list[Row]) -> Advice | None:
        run = read_run(messages, failure_pattern=FAILURE_PATTERN)
        if not self.chooser or not (moment := moment_of(run)):
            return None
        told = [advice.advice or "" for advice in self.given]
        if not (lines := await self.chooser.lines(moment, told, DEFAULT_MAX_CHARS)):
            return None
        items = items_of(lines)
        self.given.append(Advice(advice=worded(lines), trigger=moment.trigger, items=items))
        return self.given[-1]


class Loop:
    def __init__(self, simulator: Any, embedder: Embedder, results: Path) -> None:
        self._simulator = simulator
        self._player = Player()
        self._memory = LocalPrecedents(embedder)
        self._chooser = Chooser(Evidence(self._memory), embedder)
        self._results = results
        rows = read_rows(results) if results.exists() else []
        self._played = {(Game(*row["game"]), row["is_advised"]): row for row in rows}

    async def learn(self) -> None:
        for game in games_of("train", range(WALKTHROUGHS)):
            play = Play(self._simulator, game)
            play.follow_walkthrough()
            await self._remember(play.task, play.turns, play.score)
        for game in games_of("train", range(WALKTHROUGHS, WALKTHROUGHS + OWN_RUNS)):
            row = await self.played(game, is_advised=False)
            await self._remember(row["task"], [Turn(*turn) for turn in row["turns"]], row["score"])

    async def played(self, game: Game, *, is_advised: bool) -> Row:
        if (game, is_advised) not in self._played:
            self._played[game, is_advised] = row = await self._play(game, is_advised)
            with self._results.open("ab") as file:
                file.write(orjson.dumps(row) + b"\n")
        return self._played[game, is_advised]

    async def _play(self, game: Game, is_advised: bool) -> Row:
        play = Play(self._simulator, game)
        advice = RunAdvice(self._chooser if is_advised else None)
        at_start = await advice.at(messages_of(play.task, []))
        opening = f"{play.task}\n{at_start.advice}" if at_start else play.task
        so_far = ""
        while not play.is_over:
            if play.turns and (after_result := await advice.at(messages_of(play.task, play.turns))):
                so_far += f"{after_result.advice}\n"
            command = self._player.choose(opening, so_far, play.offered)
            without_result = messages_of(play.task, [*play.turns, Turn(command, "")])[:-1]
            if warning := await advice.at(without_result):
                so_far += f"{warning.advice}\n"
                command = self._player.choose(opening, so_far, play.offered)
            play.do(command)
            so_far += narrated(play.turns[-1])
        return {
            "game": list(game),
            "is_advised": is_advised,
            "score": play.score,
            "task": play.task,
            "turns": [list(turn) for turn in play.turns],
            "advice": [{"trigger": each.trigger, "text": each.advice} for each in advice.given],
        }

    async def _remember(self, task: str, turns: Sequence[Turn], score: float) -> None:
        trajectory = Trajectory(messages=messages_of(task, turns), reward=score)
        await self._memory.add(StoredTrajectory.of(trajectory, FAILURE_PATTERN))


def score_by_chance(simulator: Any, game: Game) -> float:
    dice, scores = random.Random(game.seed), []
    for _ in range(RANDOM_PLAYS):
        play = Play(simulator, game)
        while not play.is_over:
            play.do(dice.choice(play.offered))
        scores.append(play.score)
    return fmean(scores)


def report(plain: list[Row], advised: list[Row], by_chance: list[float]) -> None:
    old, new = ([100 * row["score"] for row in rows] for rows in (plain, advised))
    columns = {"random": [100 * score for score in by_chance], "without": old, "with": new}
    print(f"{'':14}", *(f"{name:>8}" for name in columns))
    for kind in [*KINDS, "all"]:
        numbers = [n for n, row in enumerate(plain) if kind in (Game(*row["game"]).kind, "all")]
        print(f"{kind:14}", *(f"{fmean(c[n] for n in numbers):8.1f}" for c in columns.values()))
    gains = [after - before for after, before in zip(new, old, strict=True)]
    low, high = ttest_rel(new, old).confidence_interval()
    print(f"Gain: {fmean(gains):+.1f} points ({low:+.1f} to {high:+.1f}) over {len(gains)} games")
    print(f"Better in {sum(g > 0 for g in gains)}, and worse in {sum(g < 0 for g in gains)}")
    print(f"Won: {old.count(100)} without advice, and {new.count(100)} with it")
    print("Advice:", dict(Counter(each["trigger"] for row in advised for each in row["advice"])))


async def main(out: Path, games: list[Game]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    simulator = open_simulator(out / "textworld-express")
    loop = Loop(simulator, await Embedder.load(DEFAULT_EMBEDDER, Settings()), out / "games.jsonl")
    await loop.learn()
    plain = [await loop.played(game, is_advised=False) for game in games]
    advised = [await loop.played(game, is_advised=True) for game in games]
    report(plain, advised, [score_by_chance(simulator, game) for game in games])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--fold", choices=["dev", "test"], default="test")
    parser.add_argument("--games", type=int, default=SCORED, help="of each kind")
    parser.add_argument("--first", type=int, default=0, help="the number of the first game")
    arguments = parser.parse_args()
    numbers = range(arguments.first, arguments.first + arguments.games)
    asyncio.run(main(arguments.out, games_of(arguments.fold, numbers)))
