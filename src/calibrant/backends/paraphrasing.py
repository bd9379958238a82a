"""Rewording a sentence with a local instruction model."""

from calibrant.backends import Runtime
from calibrant.backends.checkpoint import Checkpoint
from calibrant.backends.hardware import pick_device, pick_dtype
from calibrant.backends.tokens import Tokens
from calibrant.backends.writing import Writer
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
        self.checkpoint, self.seed = Checkpoint(name), seed
        device = pick_device(runtime.device)
        self.writer = Writer(self.checkpoint, pick_dtype(runtime.dtype, device), device)
        if not self.checkpoint.tokenizer.chat_template:
            raise LocatedError(f"The model {name!r} cannot paraphrase. Choose one with a chat template.")
        self.tokens = Tokens(self.checkpoint.tokenizer)

    def __call__(self, sentence: str) -> list[str]:
        messages = []
        for old, new in _EXAMPLES:
            messages += [{"role": "user", "content": _REQUEST + old}, {"role": "assistant", "content": new}]
        messages.append({"role": "user", "content": _REQUEST + self.tokens.escape(sentence)})
        tokenizer = self.checkpoint.tokenizer
        text = tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        room = 2 * len(self.tokens.ids(sentence)) + 8
        written = self.writer.continued([self.tokens.ids(text)] * SAMPLES, room, self.seed)
        return [new.strip() for new, ended in written if ended]
