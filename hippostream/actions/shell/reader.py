"""Turns each simple command into an action, and lets harm pass between commands that are joined."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile

from hippostream.actions.model import Action, Effect, Hazard, Operand, Role, opaque
from hippostream.actions.shell import programs
from hippostream.actions.shell.effects import effect_of
from hippostream.actions.shell.hazards import hazards_of
from hippostream.actions.shell.invocation import Invocation
from hippostream.actions.shell.pieces import pieces_of
from hippostream.actions.shell.syntax import Script, ShellCommand, ShellWord

# Past any of these limits a command is opaque. The parser's time grows with the square of the
# number of bars and of open brackets.
_MOST_CHARACTERS = 200_000
_MOST_BARS_AND_BRACKETS = 2_000
_MOST_WORDS = 1_000
_LONGEST_CACHED = 4_000
_FETCHERS = {"curl", "wget", "http", "https", "nc", "fetch"}


def shell_actions(command: str) -> tuple[Action, ...]:
    """Gives an action for each simple command. What cannot be parsed is one opaque action."""
    try:
        return (_cached if len(command) <= _LONGEST_CACHED else _briefly_cached)(command)
    except RecursionError:
        return (opaque("shell", command),)


def _read(text: str) -> tuple[Action, ...]:
    brackets = sum(map(text.count, ("|", "=(", "${")))
    if len(text) > _MOST_CHARACTERS or brackets > _MOST_BARS_AND_BRACKETS:
        return (opaque("shell", text),)
    script = Script(text)
    if not script.is_valid or sum(len(each.words) or 1 for each in script.commands) > _MOST_WORDS:
        return (opaque("shell", text),)
    invocations = {command: Invocation(command) for command in script.commands}
    fetching = set(_fetched_code(invocations))
    actions: dict[ShellCommand, list[Action]] = {}
    ending: set[Hazard] = set()
    for command, invocation in invocations.items():
        inner = [action for each in command.substitutions for action in actions.get(each, ())]
        hazards = ending | ({Hazard.FETCHED_CODE} if command in fetching else set())
        actions[command] = [_with_harm(action, inner, hazards) for action in _actions(invocation)]
        # What follows the signal that the task is over is part of handing it in.
        ending |= {Hazard.ENDS_TASK} & {h for action in actions[command] for h in action.hazards}
    return tuple(action for each in actions.values() for action in each)


_cached = lru_cache(maxsize=4096)(_read)
_briefly_cached = lru_cache(maxsize=16)(_read)  # a run is read for its outcomes, and then again


def _actions(invocation: Invocation) -> list[Action]:
    command = invocation.command
    effect, hazards = effect_of(invocation), frozenset(hazards_of(invocation))
    if invocation.verb in programs.SHELLS and invocation.code:
        variables = _variables(command)
        return [
            _with_harm(replace(action, pieces=variables + action.pieces), (), hazards)
            for action in _read(invocation.code.text)
        ]
    if command.piped_from and _runs_its_input(invocation):
        is_inline_code = command.piped_from.input and invocation.verb not in programs.SHELLS
        effect = effect if is_inline_code else Effect.OPAQUE
    action = Action("shell", invocation.verb or "=", pieces_of(invocation), effect, hazards)
    if invocation.verb == "find":
        executed = [each for words in _executed(command.words) for each in _run(words)]
        return [_around(action, executed), *executed]
    if invocation.verb in programs.REMOTE_RUNNERS and len(invocation.arguments) > 1:
        words = command.words[command.words.index(invocation.arguments[1]) :]
        return [_around(action, _run(words, command))]
    return [action]


def _variables(command: ShellCommand) -> tuple[str | Operand, ...]:
    """Gives the pieces of the assignments that a shell passes on to the commands that it runs."""
    words = [word for word in command.words if re.fullmatch(r"\w+=\S*", word.text)]
    return (*pieces_of(Invocation(ShellCommand(words))), " ") if words else ()


def _around(action: Action, inner: list[Action]) -> Action:
    """Gives an action the roles and the harm of the command that its last words run."""
    roles = {each.value: each.role for action in inner for each in action.operands}
    pieces = tuple(
        each._replace(role=roles.get(each.value, each.role))
        if isinstance(each, Operand) and each.role in (Role.WORD, Role.PATH)
        else each
        for each in action.pieces
    )
    return _with_harm(replace(action, pieces=pieces), inner)


def _run(words: list[ShellWord], outer: ShellCommand | None = None) -> list[Action]:
    if len(words) == 1:
        return list(_read(words[0].text))
    return _actions(Invocation(replace(outer or ShellCommand(), words=words)))


def _executed(words: list[ShellWord]) -> Iterator[list[ShellWord]]:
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
    return invocation.verb in programs.INTERPRETERS and not invocation.code


def _fetched_code(invocations: dict[ShellCommand, Invocation]) -> Iterator[ShellCommand]:
    """Yields each command that fetches code, with the command that then runs it."""
    fetchers = {
        command: _file_names([*command.words[1:], *(each.target for each in command.redirections)])
        for command, invocation in invocations.items()
        if invocation.program in _FETCHERS
    }
    for command, invocation in invocations.items() if fetchers else ():
        sources = []
        if invocation.verb in {*programs.INTERPRETERS, "eval", "source"}:
            sources += command.substitutions
        upstream = command.piped_from if _runs_its_input(invocation) else None
        while upstream:
            sources.append(upstream)
            upstream = upstream.piped_from
        is_sourced = invocation.verb == "source"
        scripts = _file_names(
            invocation.arguments if is_sourced else [ShellWord.read(invocation.verb)]
        )
        for fetcher, files in fetchers.items():
            if fetcher in sources or files & scripts:
                yield from (fetcher, command)


def _file_names(words: list[ShellWord]) -> set[str]:
    return {posixpath.basename(word.text) for word in words} - {""}
