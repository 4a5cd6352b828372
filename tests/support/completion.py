from hippostream.models.llm import Meter


async def complete(llm, messages, max_tokens):
    """A whole reply's text, and its meter."""
    meter = Meter()
    return "".join([chunk.text async for chunk in llm.stream(messages, max_tokens, meter)]), meter
