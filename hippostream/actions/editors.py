"""Reads a call of a tool that shows, searches or edits files."""

import re

from hippostream.actions.model import Action, Effect, Hazard, Operand, Role
from hippostream.actions.paths import path_hazards
from hippostream.text.words import by_word

_TOOLS = by_word(
    {
        "read": "read read_file read_text_file view view_file open_file notebook_read",
        "list": "ls list_dir list_directory list_files glob file_search",
        "search": "grep grep_search grep_files search_files search_file_content",
        "write": "write write_file write_to_file create create_file",
        "edit": "edit multi_edit edit_file str_replace replace search_replace replace_in_file "
        "replace_string_in_file notebook_edit undo_edit insert",
        "delete": "delete_file",
    }
)
_EFFECTS = {"write": Effect.CHANGES, "edit": Effect.CHANGES, "delete": Effect.DESTROYS}
_PATH = re.compile(r"(?i)(?:\w*path|file_?name|(?:target_?)?(?:file|directory)|dir)")
_PATCHED = re.compile(r"^(?:\*\*\* (Add|Update|Delete) File: |\+\+\+ (?:b/)?)([^\t\n]+)", re.M)
_PATCH_VERBS = {"Add": "write", "Delete": "delete"}


def editor_actions(tool: str, arguments: object) -> tuple[Action, ...]:
    """Gives no actions if the tool, whose name is in snake case, is no editor."""
    named = arguments if isinstance(arguments, dict) else {"input": arguments}
    given = {str(key): value for key, value in named.items()}
    if tool == "apply_patch":
        return _patch_actions("\n".join(each for each in given.values() if isinstance(each, str)))
    # One such tool has many commands.
    command = str(given.get("command")) if re.search("edit(?:or|_tool)$", tool) else tool
    path = next((v for k, v in given.items() if _PATH.fullmatch(k) and isinstance(v, str)), None)
    verb, pattern = _TOOLS.get(command), given.get("pattern") or given.get("glob_pattern")
    if not verb or not (path or pattern):
        return ()
    pieces: list[str | Operand] = [verb]
    if sought := pattern or given.get("regex") or given.get("query"):
        pieces += [' "', Operand(Role.TEXT, " ".join(str(sought).splitlines()), "pattern"), '"']
    if path:
        pieces += [" ", Operand(Role.PATH, " ".join(path.splitlines()), "path")]
    content = next((given[k] for k in given if re.match("new_|content|file_text|edits", k)), "")
    by_line = any(re.search(r"_line$|^line", name) for name in given)
    return (_action(verb, pieces, path or "", str(content), by_line=by_line),)


def _patch_actions(patch: str) -> tuple[Action, ...]:
    parts = _PATCHED.split(patch)[1:]
    actions = []
    for change, path, content in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        verb = "delete" if path == "/dev/null" else _PATCH_VERBS.get(change, "edit")
        actions.append(_action(verb, [verb, " ", Operand(Role.PATH, path, "path")], path, content))
    return tuple(actions)


def _action(
    verb: str, pieces: list[str | Operand], path: str, content: str, *, by_line: bool = False
) -> Action:
    hazards = path_hazards(path, changes=verb in _EFFECTS)
    if verb in ("write", "edit"):
        pieces += [': "', Operand(Role.TEXT, " ".join(content.split()), "content"), '"']
        hazards |= {Hazard.LINE_EDIT} if by_line else set()
    effect = _EFFECTS.get(verb, Effect.READS)
    return Action("editor", verb, tuple(pieces), effect, frozenset(hazards))
