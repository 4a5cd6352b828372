"""A triple as extractors write it."""

Triple = tuple[str, str, str]
"""Subject, relation and object."""

_FIELD_NAMES = (("subject", "head"), ("relation", "predicate"), ("object", "tail"))


def read_triple(value: object) -> Triple | None:
    """From a list of three, or an object that names them. None if it is neither."""
    if isinstance(value, dict):
        value = [value.get(name, value.get(other)) for name, other in _FIELD_NAMES]
    if not isinstance(value, list | tuple) or len(value) != len(_FIELD_NAMES):
        return None
    subject, relation, object_ = (
        str(part).strip() if type(part) in (str, int, float) else "" for part in value
    )
    return (subject, relation, object_) if subject and relation and object_ else None
