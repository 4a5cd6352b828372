"""Made-up runs of agents that call tools."""

from hippostream import Trajectory
from hippostream.memory.model.changes import arrival_of
from tests.support.samples.runs import acts, says

TASK = "How many berths does each harbour have?"
LIKE_TASK = "How many berths are there in each harbour?"
WRONG = "SELECT harbour, COUNT(*) FROM berths GROUP BY harbour"
RIGHT = "SELECT harbour, COUNT(*) FROM moorings GROUP BY harbour"
NO_TABLE = "Error: no such table 'berths'"


def sql(query, result):
    return acts("run_sql", result, query=query)


def about_to(name, **arguments):
    return acts(name, None, **arguments)[:1]


def repaired(task=TASK, wrong=WRONG, right=RIGHT, error=NO_TABLE):
    return [
        *says("user", task),
        *sql(wrong, error),
        *sql("SHOW TABLES", "[('moorings',), ('tides',)]"),
        *sql(right, "[('Hull', 12)]"),
    ]


STARTING = says("user", LIKE_TASK)
CALLING = [*STARTING, *about_to("run_sql", query=WRONG)]
FAILING = [*STARTING, *sql(WRONG, NO_TABLE)]


def run(run_id, messages=None, time=1, **fields):
    return arrival_of(Trajectory(id=run_id, messages=messages or repaired(), **fields), time)


OTHER_TASK = "How many berths has each harbour got?"
FIX = "What worked: `moorings` in its place"
LESSON_RUNS = [
    Trajectory(id="a", messages=repaired()),
    Trajectory(id="b", messages=repaired(OTHER_TASK)),
]
"""Two people's runs, which is the least that teaches anything."""


def taught(time=1, **fields):
    return [run(each.id, each.messages, time, **fields) for each in LESSON_RUNS]


async def teach(client):
    for each in LESSON_RUNS:
        await client.remember(each)
