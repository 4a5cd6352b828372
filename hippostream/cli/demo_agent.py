"""The demo's agent. Its tools use a real database; a script stands in for its model."""

import sqlite3
from contextlib import closing
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from hippostream.schemas import Trajectory

if TYPE_CHECKING:
    from hippostream.client import Client

# Each customer, their boat, their request, and what the model tries in vain when booking fails.
_REQUESTS = [
    ("Ada", "GB-4471", "Please book a berth for my boat, GB-4471.", "book_berth"),
    ("Bram", "NL-2093", "We arrive tonight on NL-2093. Can we have a berth?", "find_boat"),
    ("Chidi", "IE-8156", "I need somewhere to moor IE-8156.", "find_boat"),
]
_DATABASE = """
    PRAGMA foreign_keys = ON;
    CREATE TABLE boats (id TEXT PRIMARY KEY);
    CREATE TABLE berths (number INTEGER PRIMARY KEY, boat_id TEXT REFERENCES boats);
"""
_TOOLS = {
    "book_berth": ("INSERT INTO berths (boat_id) VALUES (?)", "Booked berth {row}."),
    "find_boat": ("SELECT id FROM boats WHERE id = ?", "Found {count} boats."),
    "register_boat": ("INSERT INTO boats VALUES (?)", "Registered."),
}


class AgentRun(BaseModel):
    customer: str
    task: str
    advice: str | None
    calls: list[tuple[str, str]] = []
    """Each call with its result."""

    @property
    def text(self) -> str:
        lines = [f"{self.customer}: {self.task}", self.advice or "(no advice)"]
        return "\n".join(lines + [f"{call} -> {result}" for call, result in self.calls])


async def run_agents(client: "Client", tenant: str) -> list[AgentRun]:
    """Serves one customer after another, each with the advice that the memory has by then."""
    runs = []
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(_DATABASE)
        for customer, boat_id, task, detour in _REQUESTS:
            messages: list[dict[str, Any]] = [{"role": "user", "content": task}]
            advice = await client.advise(messages, tenant=tenant)
            run = AgentRun(customer=customer, task=task, advice=advice.advice)
            for tool in _plan(run.advice, detour):
                result = _call(database, tool, boat_id)
                run.calls.append((f'{tool}(boat_id="{boat_id}")', result))
                call = {"name": tool, "arguments": {"boat_id": boat_id}}
                messages += [
                    {"role": "assistant", "tool_calls": [call]},
                    {"role": "tool", "content": result},
                ]
            await client.remember(
                Trajectory(messages=messages, tenant=tenant, data_subject=customer)
            )
            runs.append(run)
    return runs


def _plan(advice: str | None, detour: str) -> list[str]:
    """The model registers the boat at once if its advice names that. Otherwise it finds it out."""
    stumbling = [] if "register_boat" in (advice or "") else ["book_berth", detour]
    return [*stumbling, "register_boat", "book_berth"]


def _call(database: sqlite3.Connection, tool: str, boat_id: str) -> str:
    query, reply = _TOOLS[tool]
    try:
        cursor = database.execute(query, [boat_id])
    except sqlite3.Error as error:
        return f"{type(error).__name__}: {error}"
    return reply.format(row=cursor.lastrowid, count=len(cursor.fetchall()))
