import asyncio
import inspect


async def eventually(condition, deadline=120):
    """The deadline only ends a test that would hang. No test measures speed."""
    async with asyncio.timeout(deadline):
        while True:
            result = condition()
            if await result if inspect.isawaitable(result) else result:
                return
            await asyncio.sleep(0.05)
