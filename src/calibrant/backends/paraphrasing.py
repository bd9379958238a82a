"""Rewording a sentence with a local instruction model."""

from functools import cached_property
from typing import Any

import torch

from calibrant.backends import Runtime
from calibrant.backends.checkpoint import Checkpoint
from calibrant.backends.hardware import pick_device, pick_dtype
from calibrant.backends.tokens import Tokens
from calibrant.errors import LocatedError
from calibrant.prompts.candidates import STAND_IN

SAMPLES = 16
_REQUEST = f"Say this in other words. Keep the letter {STAND_IN}, which stands for a missing word.\n"
# A small model follows examples better than instructions.
_EXAMPLES = (
    (f"To be honest, the result was {STAND_IN}.", f"Frankly, the outcome turned out {STAND_IN}."),
    (f"Its main theme is {STAND_IN}.", f"It mostly deals with {STAND_IN}."),
    (f"Verdict: {STAND_IN}", f"The final judgement is {STAND_IN}"),
)


class ModelParaphraser:
    def __init__(self, name: str, runtime: Runtime, seed: int) -> None:
        self.checkpoint = Checkpoint(name)
        self.device = pick_device(runtime.device)
        self.dtype = pick_dtype(runtime.dtype, self.device)
        self.seed = seed
        if self.checkpoint.kind != "causal" or not self.checkpoint.tokenizer.chat_template:
            raise LocatedError(f"The model {name!r} cannot paraphrase. Choose a causal model with a chat template.")
        self.tokens = Tokens(self.checkpoint.tokenizer)

    @cached_property
    def model(self) -> Any:
        return self.checkpoint.load(dtype=self.dtype).to(self.device)

    def __call__(self, sentence: str) -> list[str]:
        messages = []
        for old, new in _EXAMPLES:
            messages += [{"role": "user", "content": _REQUEST + old}, {"role": "assistant", "content": new}]
        messages.append({"role": "user", "content": _REQUEST + self.tokens.escape(sentence)})
        tokenizer = self.checkpoint.tokenizer
        text = tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        ids = torch.tensor(self.tokens.ids(text), dtype=torch.long, device=self.device)[None]
        room = 2 * len(self.tokens.ids(sentence)) + 8
        with torch.random.fork_rng(), torch.inference_mode():
            torch.manual_seed(self.seed)
            written = self.model.generate(
                ids,
                attention_mask=torch.ones_like(ids),
                do_sample=True,
                temperature=1.0,
                top_p=0.9,
                num_return_sequences=SAMPLES,
                max_new_tokens=room,
                pad_token_id=tokenizer.eos_token_id,
            )[:, ids.shape[1] :]
        finished = written[(written == tokenizer.eos_token_id).any(1)]
        return [each.strip() for each in tokenizer.batch_decode(finished, skip_special_tokens=True)]
