"""`hippostream-hook`, the command for the hooks of Claude Code, Codex and Gemini CLI.

It starts anew for each event while the agent waits, so what is slow to import is imported late.
"""

import json
import sys

from hippostream_agent.hook.events import handle
from hippostream_agent.hook.sending import reporting


def main() -> None:
    if sys.argv[1:] or sys.stdin.isatty():
        from hippostream_agent.hook import install

        install.main()
        return
    # It exits 0, since with another status the agent would block the call or show an error.
    with reporting("the hook did nothing"):
        if output := handle(json.load(sys.stdin.buffer)):
            print(json.dumps(output))
