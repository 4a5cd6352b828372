"""Every number that decides what becomes a lesson."""

LATEST_RUNS = 50
"""A lesson is drawn from the latest runs that have its topic, so that old evidence ages out."""

CALLS_TO_A_FIX = 16
"""A call that comes later than this after an error is not taken for its fix."""

FIX_SHARE = 0.3
"""So many of the runs that met an error must have got past it in one way."""

BONUS = {"named": 0.5, "listed": 0.4, "value": 0.2, "without": 0.15, "with": 0.1, "instead": 0.1}
"""Of the things that runs did after an error, one counts so much more if the error names it or
lists its values, if the runs agree on its value too, or if it changes the call and is no step."""

NEARLY_ALL = 0.8
"""So many of a kind of call must fail for a warning, and of a fix's runs have a further step."""

MOST = 0.5
"""So many runs make a practice or a correction, or put a value into a lesson's call."""

CONTRADICTIONS = 2
"""A lesson lapses when so many runs contradict it that are newer than all which support it."""

START_SHARE = 0.25
"""So many of a scope's runs, or of like tasks, must meet an error for the start to give its fix."""

TRIAL_RUNS = 30
"""A rule wins its trial only once each side has so many runs."""

LIKE_TASK = 0.5
"""Two tasks are alike if they share so much of their words, of which the rarer weigh more."""

NEAR_TASK, NEAR_RUNS = 0.3, 4
"""So many runs whose tasks share only so much still show which errors await a task."""

LEAST_TABLE_WORTH = 0.005
"""A table is named if like tasks speak for it so much as they do for the likeliest."""

FEW_RUNS = 10
"""Among so few runs of a topic, the asking one could decide a lesson, and so it is left out."""
