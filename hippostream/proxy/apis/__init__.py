"""The providers' APIs that the proxy understands, by their paths."""

from hippostream.proxy.apis.anthropic import Anthropic
from hippostream.proxy.apis.completions import Completions
from hippostream.proxy.apis.responses import Responses

APIS = {"chat/completions": Completions(), "responses": Responses(), "messages": Anthropic()}
