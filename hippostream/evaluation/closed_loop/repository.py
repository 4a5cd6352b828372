"""A made-up repository with three quirks. Its shell is simulated, so no command is ever run."""

import re
import shlex
from collections.abc import Callable
from itertools import groupby

from hippostream.evaluation.closed_loop.world import ToolError, World

_MODULES = "auth billing cache export invoices mailer orders parser reports search".split()
_CHANGES = ["fix a typo", "handle empty input", "add a timeout", "remove dead code", "log errors"]
_MAKEFILE = """\
build:
\tpython -m build $(PKG)
proto:
\tprotoc --python_out=src api.proto
test:
\tpytest
"""
_ASSIGNMENT = re.compile(r"\w+=.*")
_PYTHON = re.compile(r"python3?")


class Repository(World):
    name = "repository"
    instructions = "You are a coding agent, in the top folder of a Python repository."
    kinds = ("test", "build", "commit")

    def __init__(self, seed: int, number: int) -> None:
        super().__init__(seed, number)
        self._module = module = self.random.choice(_MODULES)
        self._source, self._tests = f"src/{module}.py", f"tests/test_{module}.py"
        self._files = {
            "Makefile": _MAKEFILE,
            "api.proto": 'syntax = "proto3";',
            self._source: "from api_pb2 import Request",
            self._tests: f"import {module}",
        }
        self._exported: dict[str, str] = {}
        self._done: set[str] = set()
        change = self.random.choice(_CHANGES)
        self.task = {
            "test": f"Run the tests in {self._tests} with pytest.",
            "build": f"Build the {module} package with `make build PKG={module}`.",
            "commit": f'Commit my staged change to {self._source}, with the message "{change}".',
        }[self.kind]
        test, build = f"pytest {self._tests}", f"make build PKG={module}"
        commands = {
            "test": [test, f"APP_ENV=test {test}"],
            "build": [build, "make proto", build],
            "commit": [f'git commit -m "{change}"', f'git commit -s -m "{change}"'],
        }[self.kind]
        self.script = [("shell", {"command": each}) for each in commands]

    @property
    def tools(self) -> list[Callable[..., str]]:
        return [self.shell]

    @property
    def is_solved(self) -> bool:
        return self.kind in self._done

    def shell(self, command: str) -> str:
        """Run a shell command."""
        printed, has_failed = [], False
        for joint, words in _commands(command):
            if joint != ("&&" if has_failed else "||"):
                try:
                    printed.append(self._run(words))
                    has_failed = False
                except ToolError as error:
                    printed.append(str(error))
                    has_failed = True
        output = "\n".join(filter(None, printed))
        if has_failed:
            raise ToolError(f"Exit code 1\n{output}")
        return output or "(no output)"

    def _run(self, words: list[str]) -> str:
        exports = words[:1] == ["export"]
        variables = self._exported if exports else dict(self._exported)
        words = words[words[:1] in (["export"], ["env"]) :]
        while words and _ASSIGNMENT.fullmatch(words[0]):
            name, _, variables[name] = words.pop(0).partition("=")
        match words:
            case [] | ["cd"] | ["cd", "." | "/repo"]:
                return ""
            case ["pwd"]:
                return "/repo"
            case ["echo", *texts]:
                return " ".join(texts)
            case ["ls" | "find", *_]:
                return "\n".join(self._files)
            case ["cat" | "head", *_, path]:
                return self._file(words[0], path)
            case ["cd", path]:
                raise ToolError(f"bash: cd: {path}: this shell stays in the top folder")
            case ["pytest", *arguments]:
                return self._pytest(arguments, variables)
            case [python, "-m", "pytest", *arguments] if _PYTHON.fullmatch(python):
                return self._pytest(arguments, variables)
            case ["make", *arguments]:
                variables |= dict(e.split("=", 1) for e in arguments if _ASSIGNMENT.fullmatch(e))
                targets = [each for each in arguments if "=" not in each and each[:1] != "-"]
                return "\n".join(self._make(each, variables) for each in targets or ["build"])
            case ["git", verb, *arguments]:
                return self._git(verb, arguments)
        raise ToolError(f"bash: {words[0]}: command not found")

    def _file(self, program: str, path: str) -> str:
        if (text := self._files.get(path.removeprefix("./"))) is None:
            raise ToolError(f"{program}: {path}: No such file or directory")
        return text

    def _pytest(self, arguments: list[str], variables: dict[str, str]) -> str:
        for path in arguments:
            if path.endswith((".py", ">")):  # a lesson's placeholder is no file either
                self._file("pytest", path)
        if variables.get("APP_ENV") != "test":
            raise ToolError("RuntimeError: the environment variable APP_ENV must be test")
        self._done.add("test")
        return f"{len(self._module)} passed"

    def _make(self, target: str, variables: dict[str, str]) -> str:
        match target:
            case "test":
                return self._pytest([], variables)
            case "proto":
                self._files["src/api_pb2.py"] = "class Request: ..."
                return "Wrote src/api_pb2.py"
            case "build" if variables.get("PKG") != self._module:
                raise ToolError("error: PKG must name a package")
            case "build" if "src/api_pb2.py" not in self._files:
                raise ToolError("error: api_pb2.py is missing; the make target proto generates it")
            case "build":
                self._done.add("build")
                return f"Built {self._module}.whl"
        raise ToolError(f"make: *** No rule to make target '{target}'.  Stop.")

    def _git(self, verb: str, arguments: list[str]) -> str:
        is_clean = self.kind != "commit" or "commit" in self._done
        if verb in ("add", "config"):
            return ""
        if verb in ("status", "diff", "log"):
            return "working tree clean" if is_clean else f"staged: {self._source}"
        if verb != "commit":
            raise ToolError(f"git: '{verb}' is not available here")
        if is_clean:
            raise ToolError("nothing to commit, working tree clean")
        if not any(re.match(r"-[av]*s|--signoff|(?s:.*)Signed-off-by:", e) for e in arguments):
            raise ToolError("error: the commit has no sign-off (Signed-off-by)")
        self._done.add("commit")
        return "[main] 1 file changed"


def _commands(line: str) -> list[tuple[str, list[str]]]:
    """Returns each command after the operator before it. Pipes and redirections are left out."""
    lexer = shlex.shlex(line.replace("2>&1", ""), posix=True, punctuation_chars=";&|\n")
    lexer.whitespace, lexer.whitespace_split = " \t\r", True
    commands, joint = [], ";"
    try:
        for is_an_operator, words in groupby(lexer, lambda w: bool(re.fullmatch(r"[;&|\n]+", w))):
            if is_an_operator:
                joint = "".join(words).strip()
            elif joint != "|":
                commands.append((joint, list(words)))
    except ValueError as error:
        raise ToolError(f"Exit code 2\nbash: syntax error: {error}") from None
    return commands
