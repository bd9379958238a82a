"""Finding a Hugging Face model by name or folder, and reading its parts. No code from it is ever run."""

import copy
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import torch
import transformers
from huggingface_hub import constants, get_session, hf_hub_download, hf_hub_url
from huggingface_hub.utils import httpx
from safetensors import SafetensorError, safe_open

from calibrant.defaults import EMBEDDER
from calibrant.errors import LocatedError, listed

Kind = Literal["causal", "masked", "encoder-decoder"]

_CLASSES = {
    "causal": "AutoModelForCausalLM",
    "masked": "AutoModelForMaskedLM",
    "encoder-decoder": "AutoModelForSeq2SeqLM",
}
LEFT, RIGHT = ":left", ":right"  # end the names of the two factors whose product is added to a weight
_CONTEXT_IF_UNSTATED = 2048
_MODEL_FILES = {".json", ".safetensors", ".bin", ".model", ".txt", ".jinja"}


class Checkpoint:
    """A model at one revision: a commit on the hub, or the digest of a folder's files."""

    def __init__(self, name: str | Path, revision: str | None = None, is_embedder: bool = False) -> None:
        self.is_embedder = is_embedder  # it has no head
        self.is_classifier = False  # its head is for some task's labels, and is left off
        folder = Path(name).expanduser()
        self.is_local = folder.is_dir()
        self.name = str(folder.resolve() if self.is_local else name)
        self.changes: Path | None = None
        self._options: dict[str, Any] = {"trust_remote_code": False, "local_files_only": self.is_local}
        with self._loading():
            if not self.is_local:
                offline = self._options["local_files_only"] = not _hub_answers(self.name)
                config = hf_hub_download(self.name, "config.json", revision=revision, local_files_only=offline)
                self._options["revision"] = Path(config).parent.name  # the folder is named after the commit
            self.config = transformers.AutoConfig.from_pretrained(self.name, **self._options)
        if is_embedder and self.kind != "masked":
            raise LocatedError(
                f"The model {self.name!r} cannot be the embedder. Choose an encoder, such as {EMBEDDER}."
            )
        if revision and self.is_local and revision != self.revision:
            raise LocatedError(
                f"The files of the model {self.name!r} have changed since the classifier was fitted. "
                "Restore them, or fit again."
            )

    @cached_property
    def revision(self) -> str:
        if not self.is_local:
            return str(self._options["revision"])
        digest = hashlib.sha256()
        for path in sorted(Path(self.name).iterdir()):
            if path.suffix in _MODEL_FILES and path.is_file():
                with path.open("rb") as file:
                    digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    @cached_property
    def kind(self) -> Kind:
        if self.config.is_encoder_decoder:
            return "encoder-decoder"
        masked = type(self.config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
        return "masked" if masked and not getattr(self.config, "is_decoder", False) else "causal"

    @cached_property
    def tokenizer(self) -> Any:
        with self._loading():
            tokenizer = transformers.AutoTokenizer.from_pretrained(self.name, **self._options)
        if not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:
            raise LocatedError(f"The model {self.name!r} has no tokenizer.json. Add it, or choose another model.")
        return tokenizer

    @property
    def first_position(self) -> int:
        """RoBERTa and its kin count positions from just after their padding token."""
        offset = "roberta" in self.config.model_type or self.config.model_type in (
            "camembert",
            "mpnet",
            "longformer",
        )
        return self.config.pad_token_id + 1 if offset else 0

    @property
    def context(self) -> int:
        """The most tokens that one prompt may have."""
        positions = getattr(self.config.get_text_config(), "max_position_embeddings", None)
        if positions and positions > 0:
            return int(positions) - self.first_position
        stated = self.tokenizer.model_max_length
        return int(stated) if stated < 10**7 else _CONTEXT_IF_UNSTATED

    def tuned(self, changes: Path) -> "Checkpoint":
        """This model with the changes that fine-tuning made. Their file is named after its content."""
        tuned = copy.copy(self)
        tuned.changes = changes
        return tuned

    def for_features(self) -> "Checkpoint":
        """An encoder that was fine-tuned as a classifier has lost its words, but its states can still be read."""
        twin, names = copy.copy(self), self.config.architectures or ()
        twin.is_classifier = self.kind == "masked" and any(name.endswith("ForSequenceClassification") for name in names)
        return twin

    def load(self, **options: Any) -> Any:
        is_headless = self.is_embedder or self.is_classifier
        auto = getattr(transformers, "AutoModel" if is_headless else _CLASSES[self.kind])
        # The search for an adapter takes its own options.
        options["adapter_kwargs"] = {"local_files_only": self._options["local_files_only"]}
        with self._loading():
            model, report = auto.from_pretrained(self.name, output_loading_info=True, **self._options, **options)
        if is_headless:
            model.pooler = None
        if missing := sorted(name for name in report["missing_keys"] if not name.startswith("pooler.")):
            raise LocatedError(
                f"The model {self.name!r} lacks the weights {listed(missing, 3)}, so it cannot "
                "score words. Choose a language model, not an embedding model or a classifier."
            )
        if self.changes:
            with safe_open(self.changes, "pt") as file, torch.no_grad():
                names = set(file.keys())
                for name, parameter in model.named_parameters():
                    if name in names:
                        parameter.data = file.get_tensor(name).to(parameter.dtype)
                    elif name + LEFT in names:
                        parameter += file.get_tensor(name + LEFT) @ file.get_tensor(name + RIGHT)
        return model

    @contextmanager
    def _loading(self) -> Iterator[None]:
        """Keep transformers' reports about unused weights off the screen, and turn its errors into ours."""
        logging = transformers.utils.logging
        verbosity, bars = logging.get_verbosity(), logging.set_tqdm_hook(_without_bar)
        logging.set_verbosity_error()
        try:
            yield
        except (OSError, ValueError, SafetensorError) as error:
            raise LocatedError(
                f"The model {self.name!r} cannot be loaded ({str(error).strip().splitlines()[0]}). "
                "Give a model's name on huggingface.co or a folder that holds one. A first use needs the network."
            ) from error
        finally:
            logging.set_verbosity(verbosity)
            logging.set_tqdm_hook(bars)


def _hub_answers(name: str) -> bool:
    """Without a network, the libraries would retry every file for minutes before they take the downloaded one."""
    try:
        get_session().head(hf_hub_url(name, "config.json"), timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except (httpx.TransportError, OSError):
        return False
    return True


def _without_bar(factory: Any, arguments: Any, options: dict[str, Any]) -> Any:
    return factory(*arguments, **options | {"disable": True})
