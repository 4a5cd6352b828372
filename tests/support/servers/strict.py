"""Makes a scripted model refuse what strict providers and chat templates refuse."""

from itertools import pairwise

from tests.support.servers.scripted_llm import Fault


def in_order(model):
    """As with Gemma's template, no user's message may follow a user's or a tool's."""

    def reply(request):
        roles = [each.get("role") or each["type"] for each in request.prompt]
        for before, role in pairwise(roles):
            if role == "user" and before in ("user", "tool", "function_call_output"):
                return Fault(400, f"a user's message follows a {before} message")
        return model(request)

    return reply


def only_growing(model):
    """As with signed thinking, each request of one conversation must begin with the one before."""
    earlier = []

    def reply(request):
        if request.prompt[: len(earlier)] != earlier:
            return Fault(400, "the prefix has changed")
        earlier[:] = request.prompt
        return model(request)

    return reply
