"""The walk that finds passages through the entities that they share."""
