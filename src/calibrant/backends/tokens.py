"""Text to token ids, such that a user's text can never become a control token."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

import numpy as np
from tokenizers import AddedToken, Tokenizer

# A Unicode noncharacter, made a token of its own and then dropped, breaks a control token's spelling apart.
_BREAK = "\ufdd0"
_LOOKS_LIKE_CONTROL = re.compile(r"<.+>|\[.+\]")  # such as </think>, which is not marked as special
_WINDOW = 80  # characters of context that are tokenized again with a continuation
_ANCHOR = 3  # tokens that must agree before two tokenizations are spliced


def shared_length(first: np.ndarray, second: np.ndarray) -> int:
    """How many tokens two sequences have in common at their start."""
    length = min(len(first), len(second))
    differences = np.flatnonzero(first[:length] != second[:length])
    return int(differences[0]) if len(differences) else length


class Tokens:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        controls = [
            re.escape(token.content)
            for token in self._tokenizer.get_added_tokens_decoder().values()
            if len(token.content) > 1 and (token.special or _LOOKS_LIKE_CONTROL.fullmatch(token.content))
        ]
        self._controls = re.compile("|".join(controls) or "(?!)")
        self._tokenizer.add_tokens([AddedToken(_BREAK, normalized=False)])
        self._break = self._tokenizer.token_to_id(_BREAK)

        # The tokens that the model expects around any text, such as BOS, [CLS] and [SEP].
        probe = self._tokenizer.encode("a")
        own = np.flatnonzero(np.array(probe.special_tokens_mask) == 0)
        self.lead, _, self.trail = np.split(np.array(probe.ids, np.int32), [own[0], own[-1] + 1])
        pair = self._tokenizer.encode("a", "a").ids
        self.between = np.array(pair[own[-1] + 1 : len(pair) - len(own) - len(self.trail)], np.int32)

        self.escape = lru_cache(maxsize=256)(self._escape)
        self.ids = lru_cache(maxsize=256)(self._ids)
        self.is_blank = lru_cache(maxsize=None)(self._is_blank)

    def _escape(self, text: str) -> str:
        folded = unicodedata.normalize("NFKC", text)  # SentencePiece reads full-width brackets as plain ones
        if not self._controls.search(folded):
            return text
        return self._controls.sub(lambda found: found[0][0] + _BREAK + found[0][1:], folded)

    def _ids(self, text: str) -> np.ndarray:
        ids = np.array(self._tokenizer.encode(text, add_special_tokens=False).ids, np.int32)
        return ids[ids != self._break]

    def _is_blank(self, token: int) -> bool:
        return not self._tokenizer.decode([token], skip_special_tokens=False).strip()

    def ids_and_spans(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """The tokens, and the characters at which each starts and ends (tokens x 2)."""
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        ids = np.array(encoding.ids, np.int32)
        return ids[ids != self._break], np.array(encoding.offsets).reshape(-1, 2)[ids != self._break]

    def words(self, space: str) -> dict[str, int]:
        """The words that are a single token after `space`, with that token."""
        decoded = self._tokenizer.decode_batch([[token] for token in range(self._tokenizer.get_vocab_size())])
        words = sorted({word for text in decoded if (word := text.strip()).isalpha() and len(word.encode()) > 1})
        encodings = self._tokenizer.encode_batch_fast([space + word for word in words], add_special_tokens=False)
        single = {encoding.ids[0]: word for word, encoding in zip(words, encodings, strict=True) if len(encoding) == 1}
        return {word: token for token, word in single.items() if decoded[token].strip()}

    def extend(self, text: str, ids: np.ndarray, more: str) -> np.ndarray:
        """The tokens of the whole string `text + more`, given those of `text`, without reading it all again."""
        if len(text) > _WINDOW:
            alone, joined = self.ids(text[-_WINDOW:]), self.ids(text[-_WINDOW:] + more)
            anchor = shared_length(alone, joined) - _ANCHOR
            if anchor > 0 and np.array_equal(alone[anchor:], ids[anchor - len(alone) :]):
                return np.concatenate([ids[: anchor - len(alone)], joined[anchor:]])
        return self.ids(text + more)
