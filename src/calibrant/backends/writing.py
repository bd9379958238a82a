"""Letting a causal model continue tokens, with transformers' own decoding."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from calibrant.backends.checkpoint import Checkpoint
from calibrant.errors import LocatedError


class Writer:
    def __init__(self, checkpoint: Checkpoint, dtype: torch.dtype, device: torch.device) -> None:
        if checkpoint.kind != "causal":
            raise LocatedError(f"The model {checkpoint.name!r} cannot write text. Choose a causal model.")
        self.checkpoint, self.dtype, self.device = checkpoint, dtype, device

    @cached_property
    def model(self) -> Any:
        return self.checkpoint.load(dtype=self.dtype).to(self.device)

    def continued(self, inputs: Sequence[np.ndarray], most_tokens: int, seed: int | None) -> list[tuple[str, bool]]:
        """Each input's continuation, and whether the model ended it. It is sampled, or with no seed the likeliest."""
        tokenizer = self.checkpoint.tokenizer
        lengths = np.array([len(tokens) for tokens in inputs])
        real = np.arange(lengths.max())[::-1] < lengths[:, None]
        padded = np.full(real.shape, tokenizer.eos_token_id)
        padded[real] = np.concatenate(inputs)
        sampling = {"do_sample": False} if seed is None else {"do_sample": True, "temperature": 1.0, "top_p": 0.9}
        with torch.random.fork_rng(), torch.inference_mode():
            torch.manual_seed(seed or 0)
            written = self.model.generate(
                torch.as_tensor(padded, device=self.device),
                attention_mask=torch.as_tensor(real, device=self.device).long(),
                max_new_tokens=most_tokens,
                pad_token_id=tokenizer.eos_token_id,
                **sampling,
            )[:, lengths.max() :]
        ended = (written == tokenizer.eos_token_id).any(1).tolist()
        texts = tokenizer.batch_decode(written, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return list(zip(texts, ended, strict=True))
