"""Reads a shell command as actions, one for each simple command in it."""

from hippostream.actions.shell.reader import shell_actions

__all__ = ["shell_actions"]
