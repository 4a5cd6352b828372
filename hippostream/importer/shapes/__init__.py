"""The kinds of row that are understood. The first shape that takes a row reads it."""

from hippostream.importer.shapes.actions import ACTIONS
from hippostream.importer.shapes.autogen import AUTOGEN_STATE
from hippostream.importer.shapes.chatgpt import CHATGPT_CONVERSATION
from hippostream.importer.shapes.chats import CHAT
from hippostream.importer.shapes.documents import DOCUMENT
from hippostream.importer.shapes.inspect_ai import INSPECT_SAMPLE
from hippostream.importer.shapes.openhands import OPENHANDS_RUN
from hippostream.importer.shapes.solutions import PROGRAMMING_TASK, SOLVED_PROBLEM

_LOGS = (INSPECT_SAMPLE, CHATGPT_CONVERSATION, AUTOGEN_STATE, OPENHANDS_RUN)
SHAPES = (*_LOGS, ACTIONS, CHAT, PROGRAMMING_TASK, SOLVED_PROBLEM, DOCUMENT)
