"""The ways in which a result says that its call did not work."""

import re


class Recogniser:
    """Matches the start of a line by patterns, each of which is keyed by a tested sample."""

    def __init__(self, patterns: dict[str, str]) -> None:
        self.patterns = patterns
        self.match = re.compile("|".join(patterns.values()), re.IGNORECASE).match


_LEAD = r"\W{0,3}(?:tool_use_error>)?(?:Error: )?"

# The next three are a harness's own words, in place of the tool's output.
NOT_RUN = Recogniser(
    {
        "<tool_use_error>Sibling tool call errored": _LEAD + r"sibling tool call errored",
        "Cancelled: parallel tool call Bash(ls) errored": (
            _LEAD + r"cancell?ed: parallel tool call"
        ),
        "[Request interrupted by user for tool use]": (
            _LEAD + r"(?:request |command |tool )?(?:was )?(?:interrupted|aborted) by (?:the )?user"
        ),
        "Tool call was cancelled": (
            _LEAD + r"(?:the )?(?:tool|function)(?: call| execution| use)?(?: \S+ with id \S+)? "
            r"(?:was )?(?:cancell?ed|interrupted|aborted|skipped|not (?:executed|run))"
        ),
        "Skipped due to queued user message.": _LEAD + r"skipp(?:ed|ing) (?:tool|due to)",
        "aborted": r"aborted$|\[?operation cancell?ed\]?\.?$|\^C$",
    }
)

SAID_NO = Recogniser(
    {
        "The user doesn't want to proceed with this tool use.": (
            _LEAD + r"(?:the )?user (?:doesn.t want|does not want|did not (?:allow|approve)|chose "
            r"(?:not|to skip)|(?:has )?(?:rejected|denied|declined|refused|cancell?ed) (?:th|tool"
            r"|permission|to |exec))"
        ),
        "exec command rejected by user": (
            _LEAD + r"[\w `]{0,40}(?:rejected|denied|declined|blocked|not approved) by (?:the |a )?"
            r"(?:[\w-]+ )?(?:user|operator|reviewer|policy|hook|sandbox|guardrail|administrator)\b"
        ),
        "[Operation Cancelled] Reason: User did not allow it": (
            r"\[Operation Cancelled\] Reason: User"
        ),
        "Permission to use Bash has been denied.": (
            _LEAD + r"permission (?:to use|for this) .*denied"
        ),
        "Claude requested permissions to write to a.py": (
            _LEAD + r".{0,20} requested permissions? to"
        ),
        "PreToolUse:Bash hook error: use pnpm": (
            _LEAD + r"(?:PreToolUse:|.{0,40}(?:blocked by|denied by) .{0,30}hook)"
        ),
        "This command requires approval": (
            _LEAD + r"(?:this command requires approval|tool (?:call|execution) (?:was )?(?:denied"
            r"|rejected|not approved))"
        ),
    }
)

TOOL_FAILED = Recogniser(
    {
        "<tool_use_error>File has not been read yet.</tool_use_error>": r"<tool_use_error>",
        "Error invoking tool 'moor' with kwargs {} with error: no berth": (
            r"\W{0,3}(?:an )?error (?:invoking|executing|calling|running|occurred while (?:execut"
            r"|runn))"
        ),
        "apply_patch verification failed: x": (
            r"apply_patch(?: verification failed|: )|invalid patch"
        ),
        "Command timed out after 2m": (
            _LEAD + r"(?:the )?(?:last )?(?:request|command|operation|connection|tool|bash|process"
            r"|execution)\b.{0,200}\btimed out|timed out\b|timeout(?: after|:? exceeded|$)"
        ),
        "Your proposed edit has introduced new syntax error(s).": (
            r".{0,40}introduced new syntax error"
        ),
    }
)

# As a result begins when it is nothing but an error.
ERROR_OPENING = Recogniser(
    {
        "Error: no such berth": (
            r"\W{0,3}(?:[\w.]{0,80}(?-i:Error|Exception)|error|exception|fatal|failed"
            r"|panic) ?[:\])!](?! ?(?:none|null|false|0) ?(?:$|[,;]))"
        ),
        "psycopg2.errors.UndefinedColumn: no depth": (
            r"\W{0,3}(?-i:[\w.]{1,80}(?:Error|Exception)\(|[\w.]{1,60}\.(?:errors?"
            r"|exc\w*)\.[A-Z]\w+[:)])"
        ),
        "ERROR 2002 (HY000): Can't connect": (
            r"\W{0,3}(?:an |mcp )?error(?:$|\[\w+\]:| (?:-?\d+(?!\d| pages)|code\b|occurred|while"
            r"|in |from server|response from))"
        ),
        "HTTP 429": (
            r"\W{0,3}(?:HTTP(?:/[\d.]+)?(?: error)?|(?:request failed with )?status(?: code)?|"
            r"(?:client|server) error):? '?[45]\d\d\b(?! (?:is|means|errors|responses)\b)"
        ),
        "404 Not Found": (
            r"\W{0,3}[45]\d\d (?:bad |unauthori|forbidden|not found|method not|conflict"
            r"|unprocessable|too many|internal server|service unavail|gateway time|client error"
            r"|server error)"
        ),
        "Failed to moor": (
            r"\W{0,3}(?:failed to (?!thrive)|could not find|invalid (?:action|input|argument"
            r"|request)|nothing happens|(?:permission|access) denied|unknown (?:tool|command)|"
            r"(?:file|path) (?:does not exist|not found)|string to replace not found)"
        ),
        "1 validation error for Booking": r"\W{0,3}(?:\d+|input) validation errors?\b",
        "Connection refused": (
            r"\W{0,3}(?:(?:request|command|operation|connection|(?:tool )?execution) (?:refused"
            r"|failed)|rate limit (?:exceeded|reached))"
        ),
        "ENOENT: no file": (
            r"(?-i:ORA-\d{5}|E(?:NO|ACC|PERM|EXIST|CONN|ISDIR|ADDR|TIMED|INVAL)[A-Z]*|E): "
        ),
        "{'error': 'closed'}": r"\{'error': (?!None|False|'')",
    }
)

# As a program in a shell complains: its name, and then what it could not do.
COMPLAINT = Recogniser(
    {
        "ls: cannot access 'charts'": (
            r"(?!note|status|title|subject|summary|warning)(?-i:[a-z/.][\w./+-]{0,60}): (?!warning)"
            r"(?:.{0,200}: )?(?:cannot|can't|couldn't|unable to|invalid|unrecognized|unknown "
            r"(?:option|predicate|command)|missing|illegal|syntax error|unexpected EOF|unterminated"
            r"|unmatched|(?:read )?error\b(?!s)|failed to|(?:command )?not found|\(\d+\) "
            r"|no module named|'[^']*' is not a|paths must|extra operand|-e expression|(?:is"
            r"|not) a directory)"
        ),
        "bash: line 1: pytest: command not found": (
            r"(?![\w./-]+:\d+:|.*warning:).*: (?:command not found|No such file or directory"
            r"|Permission denied|Operation not permitted)(?! \w)"
        ),
    }
)

# A line with which a program ends in failure, wherever in its output it stands.
VERDICT = Recogniser(
    {
        "Traceback (most recent call last):": (
            r"(?-i:Traceback \(most recent call last\)|(?:Syntax|Indentation|ModuleNotFound"
            r"|Import)Error: )"
        ),
        "=== 1 failed, 2 passed in 0.3s ===": (
            r"(?-i:=* ?(?:\d+ \w+, )*[1-9]\d* (?:failed|errors?)(?:, \d+ \w+)*(?: in [\d.]+ ?s|$))"
        ),
        "== no tests ran in 0.01s ==": r"=* ?(?:no tests ran|\d+ warnings?) in [\d.]+ ?s",
        "FAILED (failures=2)": (
            r"(?-i:FAILED (?:\((?:failures|errors)=|\S+::)|ERROR (?:collecting|\S+\.py\b)|E {3,}\w)"
        ),
        "--- FAIL: TestTide (0.00s)": (
            r"(?-i:(?:--- )?FAIL[:\s]|test result: FAILED|Tests?:\s+[1-9]\d* failed"
            r"|\s*[1-9]\d* failing$)"
        ),
        "a.c:3:5: error: expected ';'": r"\S+:\d+(?::\d+)?: (?:fatal )?error\b|\S+\.go:\d+:\d+: ",
        "a.ts(3,5): error TS2304: Cannot find name 'x'.": (
            r"(?-i:(?:\S+ (?:- )?)?error (?:TS|CS)\d+:)"
        ),
        "make: *** [docs] Error 2": (
            r"g?make(?:\[\d+\])?: \*\*\* (?!.*\(ignored\))|ninja: build stopped"
        ),
        "fatal: bad object": (
            r"(?-i:(?:[\w-]{1,40}: )?(?:error(?:\[E\d+\])?|fatal): |panic: |CONFLICT \()"
        ),
        "ERROR: No matching distribution found for tides": (
            r"(?-i:ERROR: (?:Could not|No matching|Failed|Cannot|file or directory not found)|E: )"
        ),
        "npm error Missing script: build": (
            r"(?-i:npm (?:ERR!|error)|\s*ERR_PNPM_|\W*(?:INFO\W+)?BUILD FAIL(?:ED|URE)"
            r"|Found [1-9]\d* errors?\b(?!.* 0 remaining))"
        ),
        "Segmentation fault (core dumped)": (
            r"(?-i:Segmentation fault|Killed$|Exception in thread )"
        ),
    }
)

# Somebody meant the call to fail. These are sought anywhere in the line that gives the error.
REFUSAL = Recogniser(
    {
        "HTTP 403": (
            r".*(?:(?:HTTP\S*|status|code|error):? \(?40[13]\b"
            r"|\b40[13] (?:forbidden|unauth|client))"
        ),
        "cat: /etc/shadow: Permission denied": (
            r".*(?:denied\b|PermissionError|EACCES|EPERM|not permitted)"
        ),
        "Error: you are not allowed to refund this order": (
            r".*\b(?:forbidden|unauthori[sz]ed|not authori[sz]ed|AccessDenied|not allowed (?:to|by"
            r"|for))"
        ),
        "Error: refunds over 100 require a manager approval": (
            r".*(?:(?:insufficient|missing|lacks?|requires?|needs?|no|n.t have|not have)"
            r"(?: \w+){0,2} "
            r"(?:permission|privilege|approval)|must be (?:root|owner|superuser|an admin)"
            r"|are you root)"
        ),
        "Error: against our policy": (
            r".*(?:(?:by|against|violat\w+|per)(?: [\w-]+){0,2} polic(?:y|ies)|\bblocked by|"
            r"(?:policy|rule) (?:violation|forbids|prohibits|requires|does not))"
        ),
        "remote: pre-receive hook declined": (
            r".*(?:protected branch|is (?:write.)?(?:protected|read-only)"
            r"|hook (?:failed|declined)|refusing to"
            r"|read-only (?:file ?system|transaction|mode|sandbox))"
        ),
        "curl: (60) SSL certificate problem": r".*certificate (?:problem|verify)",
    }
)

TRANSIENT = Recogniser(
    {
        "HTTP 429": (
            r".*(?:(?:^|HTTP\S* |status\D{0,8}|code:? |error:? )(?:429|50[0234])\b"
            r"|too many requests|rate.?limit)"
        ),
        "Read timed out": (
            r".*(?:timed.?out|timeout(?:error|expired| (?:after|of|exceeded|while))|(?:gateway|read"
            r"|connect\w*|request|error:) ?timeout\b(?! must))"
        ),
        "The service is temporarily unavailable": (
            r".*(?:temporar(?:ily|y fail)|try again (?:later|in)|overloaded|service unavailable"
            r"|deadlock)"
        ),
        "Connection reset by peer": r".*(?:connection (?:reset|refused|aborted)|ECONN)",
    }
)
