"""The providers' APIs that the proxy understands, by their paths."""

import re

from hippostream.proxy.apis.anthropic import Anthropic
from hippostream.proxy.apis.completions import Completions
from hippostream.proxy.apis.responses import Responses

APIS = {"chat/completions": Completions(), "responses": Responses(), "messages": Anthropic()}

_ON_AZURE = r"(?:openai/|anthropic/)?(?:v1/)?(?:deployments/[^/]+/)?"
ENDPOINT = re.compile(rf"{_ON_AZURE}(?P<api>{'|'.join(APIS)})(?P<counting>/count_tokens)?/*")
POLL = re.compile(rf"{_ON_AZURE}responses/[^/]+/*")
"""Where a caller fetches a reply that is made in the background."""
