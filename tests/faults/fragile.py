"""The CLI, with an embedder that takes the whole process down on one word."""

import os
import sys

from hippostream.cli import main
from hippostream.models.embedder import Embedder

DEADLY = "Medusa"


def encode_or_die(self, texts, encode=Embedder._encode):
    if any(DEADLY in text for text in texts):
        os._exit(139)
    return encode(self, texts)


if __name__ == "__main__":
    Embedder._encode = encode_or_die
    sys.exit(main())
