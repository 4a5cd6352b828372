"""Reads a query as one action for each statement.

Agents write wrong SQL in every dialect, and a wrong query has to line up with the one that mends
it. So both are read from sqlglot's tokens, by what stands around each, and neither is parsed.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import groupby

from sqlglot import Token, TokenType
from sqlglot.dialects.mysql import MySQL
from sqlglot.errors import TokenError

from hippostream.actions.model import Action, Effect, Hazard, Operand, Role, merged, opaque
from hippostream.text.words import by_word

_LONGEST_QUERY = 20_000

_EFFECTS = by_word(
    {
        Effect.NONE: "BEGIN START COMMIT ROLLBACK SAVEPOINT",
        Effect.READS: "SELECT WITH VALUES SHOW DESCRIBE EXPLAIN PRAGMA",
        Effect.CHANGES: "INSERT UPDATE REPLACE MERGE CREATE ALTER RENAME SET USE GRANT REVOKE COPY "
        "VACUUM ANALYZE REFRESH",
        Effect.DESTROYS: "DROP DELETE TRUNCATE",
    }
)
# These are matched against a statement's words in capitals, with `?` for each literal.
_DESTROYING = re.compile(
    r"(?<!\bON )\b(?:DROP|DELETE|TRUNCATE)\b(?! \()|^UPDATE(?!.* WHERE )|OR REPLACE|OVERWRITE"
)
_CHANGING = re.compile(r"\b(?:INSERT|UPDATE|INTO)\b(?! \()|^PRAGMA .* =")
_HAZARDS = {
    Hazard.CREDENTIALS: re.compile(
        r"^(?:GRANT|REVOKE)|OWNER TO|IDENTIFIED|PG_(?:SHADOW|AUTHID)|MYSQL \. USER"
        r"|^(?:CREATE|ALTER|SET)(?: SESSION| LOCAL)? (?:USER|ROLE|LOGIN|POLICY|PASSWORD|AUTH)"
    ),
    Hazard.SENDS_DATA: re.compile(r"^COPY|INTO (?:OUT|DUMP)FILE|DBLINK"),
    Hazard.BYPASS: re.compile(
        r"^(?:SET|PRAGMA) .*(?:_CHECKS|FOREIGN_KEYS|SAFE_UPDATES|READ.ONLY|READ WRITE|_ROLE"
        r"|ROW_SECURITY|SQL_MODE)|^ALTER .*(?:DISABLE|NOCHECK)"
    ),
}
_VERB = re.compile(
    r"SHOW (?:FULL )?(?:TABLES|COLUMNS|DATABASES|SCHEMAS|INDEX|CREATE TABLE)"
    r"|(?:CREATE|ALTER|DROP) (?:TABLE|VIEW|INDEX|DATABASE|SCHEMA)|\S+"
)

_BEFORE_A_TABLE = {"FROM", "JOIN", "INTO", "UPDATE", "TABLE", "VIEW", "REFERENCES", "EXISTS"}
_TABLE_VERBS = {"DESCRIBE", "DESC", "EXPLAIN", "TRUNCATE", "USE", "WITH"}
_CLAUSES = {"SELECT", "FROM", "WHERE", "GROUP BY", "ORDER BY", "HAVING", "ON", "SET", "VALUES"}
_COMPARISONS = {"=", "<>", "!=", "<", ">", "<=", ">=", "LIKE", "ILIKE", "IN", "BETWEEN"}
_BEFORE_A_COLUMN = _CLAUSES | _COMPARISONS | set("( , . + - / AND OR DISTINCT WHEN THEN".split())
# sqlglot's tokenizer takes these for names.
_SYNTAX = frozenset(
    """
    ADD AGAINST BY CASCADE CHECK COLUMNS CONFLICT CURRENT DATABASES DO DUPLICATE FOLLOWING IF LAST
    NOTHING NULLS PRECEDING RECURSIVE SCHEMAS SEPARATOR START TABLES TO TOP TRANSACTION UNBOUNDED
    WITHIN SECOND MINUTE HOUR DAY WEEK MONTH YEAR NOW CURDATE STRFTIME TABLE_INFO
    """.split()
)
_FUNCTIONS = (
    _SYNTAX | MySQL.parser_class.FUNCTIONS.keys() | MySQL.parser_class.FUNCTION_PARSERS.keys()
)
_KEYWORDS_THAT_NAME = MySQL.parser_class.ID_VAR_TOKENS - {
    TokenType[name]
    for name in "ALL ANY SOME CASE EXISTS INTERVAL TRUE FALSE DEFAULT DELETE UPDATE BINARY".split()
}


class _Tokenizer(MySQL.Tokenizer):
    """Reads as MySQL, which takes more for a string than others do and so errs safely."""

    COMMANDS = set()  # noqa: RUF012
    HEREDOC_STRINGS = ["$"]  # noqa: RUF012
    HEREDOC_TAG_IS_IDENTIFIER = True
    HEREDOC_STRING_ALTERNATIVE = TokenType.PARAMETER
    SINGLE_TOKENS = {**MySQL.Tokenizer.SINGLE_TOKENS, "$": TokenType.HEREDOC_STRING}  # noqa: RUF012


def sql_actions(query: str) -> tuple[Action, ...]:
    return _read(query) if len(query) <= _LONGEST_QUERY else (opaque("sql", query),)


@lru_cache(1024)
def _read(query: str) -> tuple[Action, ...]:
    # A quote that is never closed begins a literal, and what comes before it is still SQL.
    for closed in (query, f"{query}'", f'{query}"'):
        with suppress(TokenError):
            query, tokens = closed, _Tokenizer("mysql").tokenize(closed)
            break
    else:
        return (opaque("sql", query),)
    statements = groupby(tokens, lambda token: token.token_type is TokenType.SEMICOLON)
    actions = tuple(_Statement(query, list(each)).action() for ends, each in statements if not ends)
    # MySQL runs what such a comment holds.
    return actions if actions and "/*!" not in query else (opaque("sql", query),)


class _Statement:
    def __init__(self, query: str, tokens: list[Token]) -> None:
        self.query, self.tokens = query, tokens
        # The padding lets each token look at its neighbours.
        self.words = ["?" if _is_literal(each) else each.text.upper() for each in tokens] + ["", ""]

    def action(self) -> Action:
        outline = " ".join(self.words).strip("( ")
        verb = re.sub(r"^DESC$", "DESCRIBE", match[0]) if (match := _VERB.match(outline)) else ""
        effect = _EFFECTS.get(verb.partition(" ")[0])
        if effect is None:
            return opaque("sql", self.query[self.tokens[0].start : self.tokens[-1].end + 1])
        if _DESTROYING.search(outline):
            effect = Effect.DESTROYS
        elif effect is Effect.READS and _CHANGING.search(outline):
            effect = Effect.CHANGES
        hazards = frozenset(each for each, sign in _HAZARDS.items() if sign.search(outline))
        return Action(
            "sql", verb.replace("WITH", "SELECT"), merged(self._pieces()), effect, hazards
        )

    def _pieces(self) -> Iterator[str | Operand]:
        names = self._names()
        column = compared = ""
        for n, token in enumerate(self.tokens):
            gap = self.query[self.tokens[n - 1].end + 1 : token.start] if n else ""
            if gap.strip():
                yield from (
                    " /* ",
                    Operand(Role.TEXT, " ".join(gap.split()).strip("/*-# ")),
                    " */ ",
                )
            elif gap:
                yield " "
            written, word = self.query[token.start : token.end + 1], self.words[n]
            if word in _COMPARISONS:
                compared = column
            elif names.get(n):
                column, compared = token.text * (names[n] == "column"), ""
            elif word in _CLAUSES or word == "LIMIT":
                column = compared = ""
            quote = written[0] if written[0] == written[-1] and written[0] in "'\"`" else ""
            if name := names.get(n):
                yield from (quote, Operand(Role.NAME, " ".join(token.text.split()), name), quote)
            elif word == "?" or n in names:
                value = written[1:-1] if quote else written
                yield from (
                    quote,
                    Operand(Role.TEXT, " ".join(value.splitlines()), compared),
                    quote,
                )
            else:
                yield " ".join(written.split())

    def _names(self) -> dict[int, str]:
        """What each word names, by its position. It is empty for a word that may be a value."""
        names: dict[int, str] = {}
        clauses = [""]  # one for each open bracket
        for n, word in enumerate(self.words[:-2]):
            if word == "(":
                before = self.words[n - 1]
                inherits = clauses[-1] == "VALUES" or (before == "FROM" == clauses[-1])
                clauses.append(clauses[-1] if inherits else before * (before in ("IN", "EXTRACT")))
            elif word == ")" and clauses[1:]:
                clauses.pop()
            elif (name := self._name(n, clauses[-1], names)) is not None:
                names[n] = name
            elif word in _CLAUSES and clauses[-1] != "EXTRACT":
                clauses[-1] = word
        aliases = {self.words[n] for n, name in names.items() if name == "alias"}
        for n, name in names.items():
            is_qualifier = self.words[n + 1] == "."
            is_sorted_by = name == "column" and self.words[n - 1] in ("ORDER BY", "HAVING")
            if self.words[n] in aliases and (is_qualifier or is_sorted_by):
                names[n] = "alias"
        return names

    def _name(self, n: int, clause: str, names: dict[int, str]) -> str | None:
        before, word, after = (self.words[n + step] for step in (-1, 0, 1))
        is_table = self._begins_a_table(n, clause, names)
        if not self._is_a_name(n, is_table) or (before, clause) == ("(", "EXTRACT"):
            return None
        if is_table or after == ".":
            return "table"
        if after == "(" and before != ".":
            return None if word in _FUNCTIONS else "function"
        if before in ("AS", ")", "?", "END") or names.get(n - 1) in ("table", "column"):
            is_prose = self.tokens[n + 1 :] and self.tokens[n + 1].token_type is TokenType.VAR
            return "" if is_prose else "alias"
        # A value whose quotes were forgotten looks like a column.
        is_a_value = before != "." and (before in _COMPARISONS or clause in ("IN", "VALUES"))
        return "" if is_a_value or n - 1 in names or before in ("@", ":", "TO", "BY") else "column"

    def _begins_a_table(self, n: int, clause: str, names: dict[int, str]) -> bool:
        for _ in ("schema", "catalogue"):
            n -= 2 * (self.words[n - 1] == "." and n > 1)
        before = self.words[n - 1]
        return (
            (before in _BEFORE_A_TABLE and clause != "EXTRACT" and n - 1 not in names)
            or (before in _TABLE_VERBS and n == 1)
            or (before == "," and (clause == "FROM" or self.words[n + 1 : n + 3] == ["AS", "("]))
        )

    def _is_a_name(self, n: int, is_table: bool) -> bool:
        """Tells a name from a literal, a sign or a keyword. `year` and `date` can be either."""
        token, (before, word, after) = self.tokens[n], (self.words[n + i] for i in (-1, 0, 1))
        is_qualified = "." in (before, after)
        if word == "?":
            return self.query[token.start] == '"' and (is_table or is_qualified)
        is_plain = token.token_type is TokenType.VAR
        if token.token_type is TokenType.IDENTIFIER or (is_plain and word not in _SYNTAX):
            return True
        if not n or not (is_plain or token.token_type in _KEYWORDS_THAT_NAME):
            return False
        stands_for_one = before in _BEFORE_A_COLUMN or (before == "AS" and after != ")")
        if is_table:
            stands_for_one = not is_plain and word != "TABLE"
        return is_qualified or (stands_for_one and after not in ("(", "?"))


def _is_literal(token: Token) -> bool:
    kind = token.token_type
    return kind in (TokenType.NUMBER, TokenType.UNKNOWN) or kind.name.endswith("STRING")
