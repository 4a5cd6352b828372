"""What runs agree on. Nothing here does I/O, so a worker and a command learn the same.

A run is read as attempts (`history`), from which come its episodes and the rest of its evidence
(`observing`). Evidence is filed under topics (`evidence`). A lesson is a function of the latest
evidence on one topic (`fixes`, `preconditions`, `practices`), and the `playbook` looks them up.
Which of them a run is told before its first call is decided in `start`.
"""
