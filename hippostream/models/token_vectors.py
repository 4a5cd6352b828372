"""A vector for each token, made from the table in which a BERT model looks its tokens up.

The model is not run. Its int8 arithmetic may round otherwise on another CPU, and for one token
that moves a vector by more than a generation's probe allows.
"""

from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from numpy.typing import NDArray

from hippostream.errors import HippostreamError

Table = NDArray[np.float32]

_TABLE_NAME = b"embeddings.word_embeddings.weight_quantized"
_GRAPH, _INITIALIZER, _DIMS, _NAME, _RAW_DATA = 7, 5, 1, 8, 9  # the fields' numbers in onnx.proto

# The vocabulary has single characters first, and then words and their pieces, the commonest first.
_FIRST_WORD = 1996
_DIGITS_SIGNS_AND_LETTERS = slice(1000, 1070)
_RANK_OF_A_CHARACTER, _ZIPF_SHIFT = 290, 10
_RANK_OF_HALF_WEIGHT = 400
_LEAST_WEIGHT, _WEIGHT_OF_A_CHARACTER = 0.1, 0.15


def token_vectors(onnx_file: str) -> Table:
    """The rarer a token, the longer its vector. The numbers of each vector add up to 0."""
    rows = _table_in(onnx_file)
    rows -= rows.mean(axis=1, keepdims=True)
    rows = _unit(rows)  # so the scale and the zero point of its 8 bits do not matter
    weights, shares = _weights_and_shares(len(rows))
    # What common tokens share would make all texts alike. So their mean is taken out, and every
    # direction gets the same spread.
    rows -= shares @ rows
    spreads, directions = np.linalg.eigh(((rows.T * shares) @ rows).astype(np.float64))
    spreads, directions = spreads[1:], directions[:, 1:]  # the first is that of the sum, and is 0
    rows = _unit(rows @ ((directions * spreads**-0.5) @ directions.T).astype(np.float32))
    rows *= weights[:, None]
    return rows


def _weights_and_shares(tokens: int) -> tuple[Table, Table]:
    """Each token's weight, and its share of the weight of a usual text, by Zipf's law."""
    ranks = np.arange(1, tokens - _FIRST_WORD + 1)
    weights = np.full(tokens, _WEIGHT_OF_A_CHARACTER, np.float32)
    weights[_FIRST_WORD:] = np.maximum(ranks / (ranks + _RANK_OF_HALF_WEIGHT), _LEAST_WEIGHT)
    shares = np.zeros(tokens, np.float32)
    shares[_FIRST_WORD:] = 1 / (ranks + _ZIPF_SHIFT)
    shares[_DIGITS_SIGNS_AND_LETTERS] = 1 / (_RANK_OF_A_CHARACTER + _ZIPF_SHIFT)
    return weights, shares * weights / (shares @ weights)


def _table_in(onnx_file: str) -> Table:
    """ONNX Runtime does not hand out a model's weights, so they are read as plain protobuf."""
    try:
        [graph] = _fields(Path(onnx_file).read_bytes())[_GRAPH]
        tensors = map(_fields, _fields(graph)[_INITIALIZER])
        table = next(each for each in tensors if each[_NAME] == [_TABLE_NAME])
        return np.frombuffer(table[_RAW_DATA][0], np.uint8).reshape(table[_DIMS]).astype(np.float32)
    except (DecodeError, KeyError, StopIteration, ValueError) as error:
        raise HippostreamError(
            f"{onnx_file} holds no table of tokens. Delete it, and it will be downloaded again."
        ) from error


def _fields(message: bytes) -> dict[int, list[Any]]:
    fields: dict[int, list[Any]] = {}
    for field in UnknownFieldSet(Empty.FromString(message)):
        fields.setdefault(field.field_number, []).append(field.data)
    return fields


def _unit(rows: Table) -> Table:
    rows /= np.sqrt(np.einsum("td,td->t", rows, rows))[:, None]
    return rows
