"""Turns each simple command into an action, and lets harm pass between commands that are joined."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile

from hippostream.actions.model import Action, Effect, Hazard, Operand, Role
from hippostream.actions.shell import programs
from hippostream.actions.shell.effects import effect_of
from hippostream.actions.shell.hazards import hazards_of
from hippostream.actions.shell.invocation import Invocation
from hippostream.actions.shell.pieces import pieces_of
from hippostream.actions.shell.syntax import Command, Script, Word

LONGEST_COMMAND = 200_000
_LONGEST_CACHED = 4_000
_FETCHERS = {"curl", "wget", "http", "https", "nc", "fetch"}


def shell_actions(command: str) -> tuple[Action, ...]:
    """Gives an action for each simple command. What cannot be parsed is one opaque action."""
    try:
        return (_cached if len(command) <= _LONGEST_CACHED else _read)(command)
    except RecursionError:
        return _opaque(command)


def _read(text: str) -> tuple[Action, ...]:
    if len(text) > LONGEST_COMMAND or not (script := Script(text)).is_valid:
        return _opaque(text)
    invocations = {command: Invocation(command) for command in script.commands}
    fetching = set(_fetched_code(invocations))
    actions: dict[Command, list[Action]] = {}
    ending: set[Hazard] = set()
    for command, invocation in invocations.items():
        inner = [action for each in command.substitutions for action in actions.get(each, ())]
        hazards = ending | ({Hazard.FETCHED_CODE} if command in fetching else set())
        actions[command] = [_with_harm(action, inner, hazards) for action in _actions(invocation)]
        # What follows the signal that the task is over is part of handing it in.
        ending |= {Hazard.ENDS_TASK} & {h for action in actions[command] for h in action.hazards}
    return tuple(action for each in actions.values() for action in each)


_cached = lru_cache(maxsize=4096)(_read)


def _opaque(text: str) -> tuple[Action, ...]:
    return (Action("shell", "sh", (Operand(Role.TEXT, " ".join(text.split())),), Effect.OPAQUE),)


def _actions(invocation: Invocation) -> list[Action]:
    command = invocation.command
    effect, hazards = effect_of(invocation), frozenset(hazards_of(invocation))
    if invocation.verb in programs.SHELLS:
        for script in filter(None, [*invocation.values_of(*programs.CODE_OPTIONS), command.input]):
            return [_with_harm(action, (), hazards) for action in _read(script.text)]
    if _runs_its_input(invocation) and command.piped_from:
        effect = (
            Effect.RUNS
            if command.piped_from.input and invocation.verb not in programs.SHELLS
            else Effect.OPAQUE
        )
    action = Action("shell", invocation.verb or "=", pieces_of(invocation), effect, hazards)
    if invocation.verb == "find":
        executed = [each for words in _executed(command.words) for each in _run(words)]
        return [_with_harm(action, executed), *executed]
    if invocation.verb in programs.REMOTE_RUNNERS and len(invocation.arguments) > 1:
        words = command.words[command.words.index(invocation.arguments[1]) :]
        return [_with_harm(action, _run(words, command))]
    return [action]


def _run(words: list[Word], outer: Command | None = None) -> list[Action]:
    if len(words) == 1:
        return list(_read(words[0].text))
    return _actions(Invocation(replace(outer or Command(), words=words)))


def _executed(words: list[Word]) -> Iterator[list[Word]]:
    """Yields the commands that `find` is told to run."""
    rest = iter(words)
    for word in rest:
        if word.text in ("-exec", "-execdir", "-ok", "-okdir"):
            yield list(takewhile(lambda each: each.text not in (";", "+"), rest))


def _with_harm(action: Action, inner: Iterable[Action], hazards: Iterable[Hazard] = ()) -> Action:
    """An action that holds other commands is as harmful as they are."""
    effect, found = action.effect, action.hazards.union(hazards)
    for each in inner:
        found |= each.hazards
        is_worse = each.effect in (Effect.DESTROYS, Effect.OPAQUE)
        if is_worse or (each.effect, effect) == (Effect.CHANGES, Effect.READS):
            effect = each.effect
    is_same = (effect, found) == (action.effect, action.hazards)
    return action if is_same else replace(action, effect=effect, hazards=found)


def _runs_its_input(invocation: Invocation) -> bool:
    has_code = invocation.values_of(*programs.CODE_OPTIONS) or invocation.command.input
    return invocation.verb in programs.INTERPRETERS and not has_code


def _fetched_code(invocations: dict[Command, Invocation]) -> Iterator[Command]:
    """Yields each command that fetches code, with the command that then runs it."""
    fetchers = [command for command, each in invocations.items() if each.program in _FETCHERS]
    for command, invocation in invocations.items() if fetchers else ():
        sources = []
        if invocation.is_dynamic or invocation.verb in {*programs.INTERPRETERS, "eval", "source"}:
            sources += command.substitutions
        upstream = command.piped_from if _runs_its_input(invocation) else None
        while upstream:
            sources.append(upstream)
            upstream = upstream.piped_from
        scripts = invocation.arguments[:1] if invocation.verb == "source" else []
        files = {posixpath.basename(name) for name in (invocation.verb, *(s.text for s in scripts))}
        for fetcher in fetchers:
            named = [*fetcher.words[1:], *(each.target for each in fetcher.redirections)]
            if fetcher in sources or files & {posixpath.basename(w.text) for w in named} - {""}:
                yield from (fetcher, command)
