"""Time vLLM with its prefix cache on, by its quickest way to score one-token answers: one generated token per row."""

import os

from protocol import serve


def start(model, dtype):
    os.environ |= {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    os.environ.setdefault("VLLM_CPU_KVCACHE_SPACE", "4")
    os.environ.setdefault("VLLM_CPU_NUM_OF_RESERVED_CPU", "0")  # every core computes, as in the other engines
    from vllm import LLM, SamplingParams

    engine = LLM(model, dtype=dtype, enable_prefix_caching=True, max_model_len=2048)
    tokenizer = engine.get_tokenizer()

    def score(rows):
        ids = [tokenizer.encode(answer, add_special_tokens=False)[0] for answer in rows[0][1]]
        sampling = SamplingParams(max_tokens=1, temperature=0, logprobs=len(ids), logprob_token_ids=ids)
        outputs = engine.generate([context for context, _ in rows], sampling, use_tqdm=False)
        return [output.outputs[0].logprobs[0][token].logprob for output in outputs for token in ids]

    return score


if __name__ == "__main__":
    serve(start)
