"""`hippostream-hook`, the command for the hooks of Claude Code, Codex and Gemini CLI.

It starts anew for each event while the agent waits, so what is slow to import is imported late.
"""

import gc
import sys


def main() -> None:
    gc.disable()  # it ends too soon to gain from collecting
    try:
        _run()
    finally:
        gc.freeze()  # or Python looks all objects over as it exits


def _run() -> None:
    if sys.argv[1:] or sys.stdin.isatty():
        from hippostream_agent.hook import install

        install.main()
        return
    import json

    from hippostream_agent.hook.events import handle
    from hippostream_agent.hook.sending import reporting

    # It exits 0, since with another status the agent would block the call or show an error.
    with reporting("the hook did nothing"):
        if output := handle(json.load(sys.stdin.buffer)):
            print(json.dumps(output))
