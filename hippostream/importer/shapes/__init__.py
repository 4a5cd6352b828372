"""The kinds of row that are understood. The first shape that takes a row reads it."""

from hippostream.importer.shapes.actions import ACTIONS
from hippostream.importer.shapes.chats import CHAT
from hippostream.importer.shapes.documents import DOCUMENT
from hippostream.importer.shapes.solutions import PROGRAMMING_TASK, SOLVED_PROBLEM

SHAPES = (ACTIONS, CHAT, PROGRAMMING_TASK, SOLVED_PROBLEM, DOCUMENT)
