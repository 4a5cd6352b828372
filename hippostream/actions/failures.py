"""Tells a failed result from one that worked, and what kind of failure it is."""

import re
from functools import lru_cache
from typing import Any

from hippostream.runs.values import as_text, first_of, parsed

_OPENING = 300  # a result that shows a file may quote any error further down
_LONGEST_TEMPLATE = 100
_ANYTHING = "…"

_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_EXIT_CODE = re.compile(
    r"(?:\bexit(?:ed)?(?: with)?(?: non-zero)?(?: exit)?"
    r"[ _](?:code|status)[:=]? ?|<returncode>)(-?\d+)",
    re.IGNORECASE,
)
_FAILURE = re.compile(
    r"""
      \A\W{0,3}(?:
          (?:[\w.]{0,80}(?-i:Error|Exception)|error|exception|fatal|failed|panic)\ ?[:\])!]
          (?!\ ?(?:none|null|false|0)\ ?(?:$|[,;]))
        | (?-i:[\w.]{1,80}(?:Error|Exception)\(|[\w.]{1,60}\.(?:errors?|exc\w*)\.[A-Z]\w+[:)])
        | (?:an\ |mcp\ )?error(?:$|\[\w+\]:|\ (?:-?\d+(?!\d|\ pages)|code\b|occurred|while|executing
            |calling|running|in\ |from\ server|response\ from))
        | (?:HTTP(?:/[\d.]+)?(?:\ error)?|(?:request\ failed\ with\ )?status(?:\ code)?
            |(?:client|server)\ error):?\ '?[45]\d\d\b(?!\ (?:is|means|errors|responses)\b)
        | [45]\d\d\ (?:bad\ |unauthori|forbidden|not\ found|method\ not|conflict|unprocessable
            |too\ many|internal\ server|service\ unavail|gateway\ time|client\ error|server\ error)
        | failed\ to\ (?!thrive) | invalid\ (?:action|input|argument|request) | could\ not\ find
        | nothing\ happens | (?:permission|access)\ denied | unknown\ (?:tool|command)
        | (?:\d+|input)\ validation\ errors?\b
        | (?:request|command|operation|connection|(?:tool\ )?execution)
          \ (?:timed\ out|refused|failed)
        | rate\ limit\ (?:exceeded|reached) | npm\ (?:ERR!|error)
        | (?-i:ORA-\d{5}|E(?:NO|ACC|PERM|EXIST|CONN|ISDIR|ADDR|TIMED|INVAL)[A-Z]*|E):[ ]
      )
    | \A\{'error':\ (?!None|False|'') | \A<tool_use_error>
    # As a program in a shell complains: its name, and then what it could not do.
    | \A(?!note|status|title|subject|summary)(?-i:[a-z/][\w./+-]{0,40}):\ (?:[^\n]{0,80}:\ )?
      (?:cannot|can't|unable\ to|invalid|unrecognized|unknown\ (?:option|predicate|command)|missing
        |illegal|syntax\ error|(?:read\ )?error\b(?!s)|failed\ to|(?:command\ )?not\ found
        |\(\d+\)[ ]
        |\*\*\*|no\ module\ named|'[^'\n]*'\ is\ not\ a)
    | ^(?-i:Traceback\ \(most\ recent|(?:[\w-]{1,40}:\ )?(?:error|fatal):\ |CONFLICT\ \(
        |SyntaxError:)
    | introduced\ new\ syntax\ error | :\ line\ \d+:\ (?:syntax\ error|unexpected\ EOF)
    | ^(?![\w./-]+:\d+:)[^\n]*:\ (?:command\ not\ found|No\ such\ file\ or\ directory
        |Permission\ denied|Operation\ not\ permitted)(?!\ \w)
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_EXIT_FIELDS = ("exit_code", "exitCode", "returncode", "return_code")
_ERROR_FIELDS = ("error", "Error", "errorMessage", "errorMessages", "errorCode", "errorType")
_MESSAGE_FIELDS = """
    error Error errors errorMessage errorMessages message Message msg detail stderr output content
    text
    """.split()
_FRAMING = re.compile(
    r"(?:wall time|chunk id|original token count|duration)\b|(?:output|stderr|stdout|error)?\Z"
    r"|content-type|(?:FAILURES|ERRORS)\Z",
    re.IGNORECASE,
)
_MARKUP = re.compile(
    rf"{_COLOUR.pattern}|</?(?:tool_use_error|output)>|<returncode>-?\d+</returncode>"
    r"|An error occurred while running the tool\. Please try again\. "  # the OpenAI Agents SDK's
)
_COMPLAINT = re.compile(
    r"error|exception|fatal|fail|cannot|denied|invalid|no such|not found|unexpected", re.IGNORECASE
)
# Such a line says that something went wrong, and the following ones say what.
_HEADLINE = re.compile(r"\d+ validation errors?\b.*|(?:Error: )?HTTP\S* \d{3}[\w ]*")
_LONGEST_LINE, _MOST_LINES = 1000, 200

_TRANSIENT = re.compile(
    r"\b(?:429|50[0234])\b|too many requests|rate.?limit|timed.?out"
    r"|timeout(?:error|expired| (?:after|of|exceeded|while))"
    r"|(?:gateway|read|connect\w*|request|error:) ?timeout\b(?! must)"
    r"|temporar(?:ily|y fail)|try again (?:later|in)"
    r"|overloaded|service unavailable|connection (?:reset|refused|aborted)|deadlock|ECONN",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"\b40[13]\b|permission|denied|forbidden|not permitted|unauthori[sz]ed|not authori[sz]ed"
    r"|not allowed (?:to|by|for)|(?:by|against|violat\w+|per)(?: \w+){0,2} polic(?:y|ies)"
    r"|(?:policy|rule) (?:violation|forbids|prohibits|requires|does not)|\bblocked by|\bprotected\b"
    r"|privilege|read-only|refusing to|must be (?:root|owner|superuser|an admin)|are you root"
    r"|\bapproval\b|hook (?:failed|declined)|certificate (?:problem|verify)|EACCES|EPERM",
    re.IGNORECASE,
)
_VARYING = re.compile(
    r"""<[^<>]*>|(?<!\w)(?:['`‘][^'`’]*['`’]|"[^"]*")|[^\s:]*[/\\$&|{}][^\s:]*"""
    r"|(?<!HTTP )\b\w*\d[\w.]*(?<![a-z]\d)(?<!Error)\b"
)


def reports_failure(result: str) -> bool:
    """One that only mentions an error, further down or as data, does not."""
    fields = parsed(result)
    if isinstance(fields, list) and len(fields) == 1 and isinstance(fields[0], dict):
        return "errorCode" in fields[0]
    if isinstance(fields, dict):
        return _fields_report_failure(fields)
    if not isinstance(fields, str):
        return False
    result = _COLOUR.sub("", result).strip()
    opening, last_line = result[:_OPENING], result[-80:].rpartition("\n")[2]
    if stated := next(filter(None, map(_exit_code, [*opening.splitlines(), last_line])), None):
        return bool(stated.strip("-0"))
    return _FAILURE.search(opening) is not None


def gist_of(error: str) -> str:
    """The line of a failed result that says what went wrong."""
    lines = _MARKUP.sub("", _message(parsed(error))).strip().splitlines()
    lines = [
        line[:_LONGEST_LINE] for line in lines[:_MOST_LINES] + lines[_MOST_LINES:][-_MOST_LINES:]
    ]
    telling = [n for n in lines if not _FRAMING.match(n.strip(" \t:=-.*")) and not _is_exit_line(n)]
    if any(line.startswith("Traceback (") for line in telling):
        telling = [line for line in reversed(telling) if not line.startswith((" ", "Traceback ("))]
    if telling[1:] and _HEADLINE.fullmatch(telling[0]):
        body = next((line for line in telling if line.startswith("{")), None)
        telling = [f"{telling[0]}: {_message(parsed(body)) if body else ' '.join(telling[1:3])}"]
    complaints = (line for line in telling if _COMPLAINT.search(line))
    return " ".join(next(complaints, (telling or lines or [""])[0]).split())


@lru_cache(4096)
def template_of(masked_error: str) -> str:
    """What errors of one kind share: their wording, without the names and the values in it."""
    template = _VARYING.sub(_ANYTHING, masked_error)
    # A shell begins with whatever it was reading when it stopped.
    template = re.sub(rf"\A[^:]*{_ANYTHING}[^:]*(?=: [^:]*:)", _ANYTHING, template)
    return re.sub(rf"{_ANYTHING}(?:\W*{_ANYTHING})+", _ANYTHING, template)[:_LONGEST_TEMPLATE]


def is_transient(gist: str) -> bool:
    return _TRANSIENT.search(re.sub(r"""['"`]\w+['"`]""", "", gist)) is not None


def is_refusal(error: str) -> bool:
    """Of permission or policy: somebody meant the call to fail."""
    return _REFUSAL.search(f"{error[:_OPENING]} {gist_of(error)}") is not None


def _fields_report_failure(fields: dict[str, Any]) -> bool:
    nested = fields.get("metadata")
    about = fields | nested if isinstance(nested, dict) else fields
    # A record that was fetched may have failed itself, as a payment or a job may.
    is_a_record = not fields.keys().isdisjoint(("id", "name", "job")) and not first_of(
        fields, "message"
    )
    errors, data = fields.get("errors"), fields.get("data")
    has_no_data = "message" in fields or not any(
        data.values() if isinstance(data, dict) else [data]
    )
    return (
        any(_is_set(fields.get(name)) for name in (*_ERROR_FIELDS, "isError", "is_error"))
        or any(fields.get(name) is False for name in ("success", "ok"))
        or _http_status(fields) is not None
        or (not is_a_record and str(fields.get("status")).lower() in ("error", "failed", "failure"))
        or (not is_a_record and any(about.get(n) not in (None, 0, "0", "") for n in _EXIT_FIELDS))
        # As GraphQL, FastAPI, GitHub and FHIR report them.
        or (
            bool(errors)
            and has_no_data
            and fields.keys() <= {"errors", "data", "message", "extensions"}
        )
        or fields.keys() in ({"detail"}, {"message", "documentation_url"})
        or (fields.get("resourceType") == "OperationOutcome" and '"error"' in as_text(fields))
        or (not fields.get("stdout") and reports_failure(str(fields.get("stderr") or "")))
    )


def _is_set(error: object) -> bool:
    """A fraction is a margin of error."""
    return (
        bool(error)
        and not isinstance(error, float)
        and str(error).lower() not in ("none", "null", "false")
    )


def _http_status(fields: dict[str, Any]) -> str | None:
    names = ["status_code", "statusCode", "status"] + ["code"] * ("message" in fields)
    status = str(first_of(fields, *names))
    return status if re.fullmatch(r"[45]\d\d", status) else None


def _message(value: Any) -> str:
    if isinstance(value, list) and value:
        return _message(value[0])
    if isinstance(value, dict):
        given = (value.get(name) for name in _MESSAGE_FIELDS)
        if inner := next((each for each in given if each and each is not True), None):
            status = _http_status(value)
            return f"HTTP {status} {_message(inner)}" if status else _message(inner)
    return as_text(value)


def _exit_code(line: str) -> str | None:
    """As a harness states it: at the line's end or its start, and not within a sentence."""
    stated = _EXIT_CODE.search(line)
    if not stated or line.startswith("  "):
        return None
    return (
        stated[1] if not stated.start() or not re.match(r" [a-z]", line[stated.end() :]) else None
    )


def _is_exit_line(line: str) -> bool:
    stated = _EXIT_CODE.search(line)
    return stated is not None and len(line) - len(stated[0]) < 24
