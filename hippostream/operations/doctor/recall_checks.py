"""Samples a memory for what makes recall fail in silence."""

from collections import Counter

from hippostream.memory.store.store import Store

_MOST_TENANTS = 20
_SOURCES_A_TENANT = 50
_LEAST_FOUND = 0.95
_LEAST_SHARE_OF_SOURCES = 0.1


async def largest_tenants(store: Store) -> list[str]:
    sizes = Counter({name: await store.heads.live_count(name) for name in await store.tenants()})
    return [name for name, size in sizes.most_common(_MOST_TENANTS) if size]


async def buried(store: Store, tenants: list[str]) -> tuple[int, list[str]]:
    """How many vectors were sought, and a warning for each tenant whose index missed too many."""
    samples = {tenant: await store.sample_index(tenant) for tenant in tenants}
    remedy = "upgrade" if store.generation.is_of_format_1 else "rebuild"
    return sum(sought for sought, _ in samples.values()), [
        f"The index of {tenant!r} finds {found} of {sought} unusual entries that an exact search "
        f"finds. Run `hippostream {remedy}`."
        for tenant, (sought, found) in samples.items()
        if found < _LEAST_FOUND * sought
    ]


async def unread(store: Store, tenants: list[str]) -> list[str]:
    """A warning for each language that is common in a tenant, and that the embedder cannot read."""
    warnings = []
    for tenant in tenants:
        ids = await store.heads.sample(tenant, _SOURCES_A_TENANT)
        sources = (await store.heads.sources(tenant, ids)).values()
        warnings += [
            f"{count} of {len(sources)} sampled sources of {tenant!r}: {warning}."
            for language, count in Counter(source.language for source in sources).items()
            if count >= _LEAST_SHARE_OF_SOURCES * len(sources)
            and (warning := store.generation.warning_about(language))
        ]
    return warnings
