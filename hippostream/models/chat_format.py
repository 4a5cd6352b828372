"""Messages to a local model's tokens, and tokens back to text."""

import re
import secrets
from collections.abc import Callable

from tokenizers.decoders import DecodeStream

from hippostream.errors import HippostreamError
from hippostream.models.hub import LOADING, load_pretrained
from hippostream.models.llm import Message


class ChatFormat:
    def __init__(self, name: str) -> None:
        with LOADING:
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
        """Only the template's own special tokens are special. Those in a message stay text.

        A last message of the assistant's is left open, for the model to go on with.
        """
        is_open = messages[-1]["role"] == "assistant"
        stand_ins = {secrets.token_hex(16): message["content"] for message in messages}
        template = self._tokenizer.apply_chat_template(
            [{**message, "content": key} for message, key in zip(messages, stand_ins, strict=True)],
            tokenize=False,
            add_generation_prompt=not is_open,
            continue_final_message=is_open,
        )
        tokens: list[str] = []
        for piece in self._special.split(template):
            if self._special.fullmatch(piece):
                tokens.append(piece)
            else:
                text = re.sub("|".join(stand_ins), lambda key: stand_ins[key[0]], piece)
                tokens += self._tokenizer.tokenize(text, split_special_tokens=True, verbose=False)
        return tokens

    def decoder(self) -> Callable[[int], str]:
        """Turns a reply's token ids into text one by one. Part of a character gives none yet."""
        stream = DecodeStream(skip_special_tokens=True)
        return lambda token_id: stream.step(self._tokenizer.backend_tokenizer, token_id) or ""
