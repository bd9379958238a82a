"""The architectures that the fast path serves exactly. The test suite holds each one to the plain path."""

from typing import Any

# In these, positions meet only in the attention interface, with softmax attention and at most a sliding window.
CAUSAL = (
    "gemma",
    "gemma2",
    "gemma3_text",
    "gpt2",
    "gpt_neox",
    "granite",
    "llama",
    "mistral",
    "olmo2",
    "phi",
    "phi3",
    "qwen2",
    "qwen3",
    "smollm3",
)
MASKED = ("bert", "camembert", "distilbert", "electra", "modernbert", "mpnet", "roberta", "xlm-roberta")
ENCODER_DECODER = ("mt5", "t5")

# Settings that change attention or the weights in a way that the fast path does not follow.
_UNSERVED_SETTINGS = (
    "attn_logit_softcapping",
    "is_decoder",
    "quantization_config",
    "reorder_and_upcast_attn",
    "use_bidirectional_attention",
)


def is_served(config: Any) -> bool:
    return (
        config.model_type in CAUSAL + MASKED + ENCODER_DECODER
        and not any(getattr(config, name, None) for name in _UNSERVED_SETTINGS)
        # LongRoPE turns a prefix by other angles once the whole input is long, so prefixes cannot be shared.
        and "longrope" not in str(getattr(config, "rope_parameters", ""))
    )
