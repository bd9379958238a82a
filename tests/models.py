"""The real models that tests use, and tiny random ones of many families, with tokenizers trained on the spot."""

from functools import cache
from importlib.resources import files

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from calibrant.data.reading import read_table

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROBERTA = "FacebookAI/roberta-base"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
FLAN = "google/flan-t5-small"

TRAIN, TEST = (files("calibrant.example") / f"tickets-{name}.csv" for name in ("train", "test"))
TEXTS, LABELS = (read_table(TRAIN)[name].to_list() for name in ("text", "label"))
NEW_TEXTS, NEW_LABELS = (read_table(TEST)[name].to_list() for name in ("text", "label"))

SPECIAL = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>", "mask_token": "<mask>"}
CHAT = (
    "{{ bos_token }}{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n{% if enable_thinking is false %}<think></think>{% endif %}"
)
SIZE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
BODY = SIZE | {"intermediate_size": 64, "max_position_embeddings": 256}
GROUPED = BODY | {"num_key_value_heads": 2, "head_dim": 8}
WINDOWED = GROUPED | {"sliding_window": 12, "layer_types": ["sliding_attention", "full_attention"]}
T5 = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": 1}
LONGROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4, "rope_theta": 1e4}

# name -> model type, settings
FAST = {
    "llama": ("llama", GROUPED),
    "phi": ("phi", BODY),
    "phi3": ("phi3", BODY | {"sliding_window": 12}),
    "gpt2": ("gpt2", SIZE | {"n_positions": 256, "scale_attn_by_inverse_layer_idx": True}),
    "gpt_neox": ("gpt_neox", BODY),
    "qwen2": ("qwen2", WINDOWED | {"use_sliding_window": True}),
    "qwen3": ("qwen3", GROUPED),
    "mistral": ("mistral", GROUPED | {"sliding_window": 12}),
    "gemma": ("gemma", GROUPED),
    "gemma2 with capped logits": (
        "gemma2",
        WINDOWED | {"attn_logit_softcapping": None, "final_logit_softcapping": 2.0},
    ),
    "gemma3": ("gemma3_text", WINDOWED),
    "granite with scaled logits": ("granite", GROUPED | {"logits_scaling": 3.0, "attention_multiplier": 0.2}),
    "olmo2": ("olmo2", GROUPED),
    "smollm3": ("smollm3", GROUPED | {"no_rope_layer_interval": 2}),
    "bert": ("bert", BODY),
    "roberta": ("roberta", BODY),
    "xlm-roberta": ("xlm-roberta", BODY),
    "camembert": ("camembert", BODY),
    "distilbert": ("distilbert", SIZE | {"hidden_dim": 64, "max_position_embeddings": 256}),
    "mpnet": ("mpnet", BODY),
    "electra": ("electra", BODY | {"embedding_size": 16}),
    "modernbert": ("modernbert", BODY | {"local_attention": 8, "cls_token_id": 0, "sep_token_id": 2}),
    "t5": ("t5", T5),
    "mt5": ("mt5", T5),
}
PLAIN = {
    "bloom, with ALiBi": ("bloom", SIZE),
    "gemma2 with capped attention": ("gemma2", WINDOWED | {"attn_logit_softcapping": 1.0}),
    "phi3 with LongRoPE": ("phi3", BODY | {"original_max_position_embeddings": 40, "rope_parameters": LONGROPE}),
    "lfm2, a hybrid": ("lfm2", BODY | {"num_key_value_heads": 2, "layer_types": ["conv", "full_attention"]}),
    "mamba, recurrent": ("mamba", {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4}),
    "opt": ("opt", SIZE | {"ffn_dim": 64, "word_embed_proj_dim": 32}),
    "bart": (
        "bart",
        {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64},
    ),
}


@cache
def tokenizer(algorithm, wrapping):
    corpus = [*TEXTS, *NEW_TEXTS, *[f" {label} A B C D good bad very" for label in LABELS]]
    settings = {
        "vocab_size": 700,
        "special_tokens": [*SPECIAL.values(), "<extra_id_0>", "<|im_start|>", "<|im_end|>"],
        "show_progress": False,
    }
    printable = [chr(code) for code in range(33, 127)]
    if algorithm == "bpe":
        built = Tokenizer(models.BPE())
        built.pre_tokenizer, built.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
        trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **settings)
    elif algorithm == "unigram":
        built = Tokenizer(models.Unigram())
        built.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Replace("\n", " ")])
        built.pre_tokenizer, built.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
        trainer = trainers.UnigramTrainer(unk_token="<unk>", initial_alphabet=printable, **settings)
    else:
        built = Tokenizer(models.WordPiece(unk_token="<unk>"))
        built.normalizer, built.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
        corpus.append(" ".join(f"{character}{character}" for character in printable))
        trainer = trainers.WordPieceTrainer(**settings)
    built.train_from_iterator(corpus, trainer)
    built.add_tokens(["<think>", "</think>"])  # as in reasoning models: control tokens that are not marked special
    built.post_processor = processors.TemplateProcessing(single=wrapping, special_tokens=[("<s>", 0), ("</s>", 2)])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=built, chat_template=CHAT, **SPECIAL)


def build(name, folder):
    model_type, settings = (FAST | PLAIN)[name]
    config = transformers.AutoConfig.for_model(model_type, bos_token_id=0, pad_token_id=1, eos_token_id=2, **settings)
    if config.is_encoder_decoder:
        auto, words = transformers.AutoModelForSeq2SeqLM, tokenizer("unigram", "$A </s>")
    elif type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING:
        algorithm = {"bert": "wordpiece", "xlm-roberta": "unigram"}.get(name, "bpe")
        auto, words = transformers.AutoModelForMaskedLM, tokenizer(algorithm, "<s> $A </s>")
    else:
        auto, words = transformers.AutoModelForCausalLM, tokenizer("bpe", "<s> $A")
    config.vocab_size = len(words)
    torch.manual_seed(0)
    model = auto.from_config(config)
    with torch.no_grad():
        for parameter in model.parameters():  # large enough for attention, biases and norms to matter
            parameter += 0.15 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    words.save_pretrained(folder)
    return str(folder)
