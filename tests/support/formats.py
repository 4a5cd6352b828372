import json

from hippostream.database.keys import log_keys


async def as_format_1(client):
    """Marks the live generation as an earlier release's, in a namespace whose log is whole."""
    redis, key = (await client.memory()).database.redis, log_keys(client.settings.namespace)
    live = json.loads(await redis.get(key.generations))["live"]
    await redis.set(key.generations, json.dumps({"live": live | {"format": 1}}))
