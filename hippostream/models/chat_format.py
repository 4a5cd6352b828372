"""Messages to a local model's tokens, and tokens back to text."""

import re
import secrets

from hippostream.errors import HippostreamError
from hippostream.models.hub import load_pretrained
from hippostream.models.llm import Message


class ChatFormat:
    def __init__(self, name: str) -> None:
        from transformers import AutoTokenizer

        self._tokenizer = load_pretrained(
            AutoTokenizer.from_pretrained, name, "HIPPOSTREAM_LLM_MODEL"
        )
        if not self._tokenizer.chat_template:
            raise HippostreamError(
                f"{name!r} has no chat template. Set HIPPOSTREAM_LLM_MODEL to a chat model."
            )
        added = self._tokenizer.added_tokens_decoder.values()
        specials = sorted((token.content for token in added if token.special), key=len)
        self._special = re.compile(f"({'|'.join(map(re.escape, reversed(specials)))})")

    def tokens(self, messages: list[Message]) -> list[str]:
        """Only the template's own special tokens are special. Those in a message stay text."""
        stand_ins = {secrets.token_hex(16): message["content"] for message in messages}
        template = self._tokenizer.apply_chat_template(
            [{**message, "content": key} for message, key in zip(messages, stand_ins, strict=True)],
            tokenize=False,
            add_generation_prompt=True,
        )
        tokens: list[str] = []
        for piece in self._special.split(template):
            if self._special.fullmatch(piece):
                tokens.append(piece)
            else:
                text = re.sub("|".join(stand_ins), lambda key: stand_ins[key[0]], piece)
                tokens += self._tokenizer.tokenize(text, split_special_tokens=True, verbose=False)
        return tokens

    def text(self, token_ids: list[int]) -> str:
        return str(self._tokenizer.decode(token_ids, skip_special_tokens=True))
