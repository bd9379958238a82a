"""A loopback server that replies as vLLM, OpenAI or Ollama does, and fails on request."""

import json
import math
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from scipy.special import log_softmax


def next_characters(ids, weights=0):
    """The model of the vLLM stub, whose tokens are characters."""
    return log_softmax(np.random.default_rng(zlib.crc32(bytes(ids)) + weights).normal(size=128) * 3)


def top_list(text):
    """The model of the other stubs. It has no opinion on `odd`, and spells `superb` in two tokens."""
    if text.endswith(" sup"):
        return {"erb": 0.5, "er": 0.25}
    good, bad = (0.5, 0.1) if "like" in text else (0.1, 0.5)
    return {" good": good - 0.05, "Good": 0.05, " bad": bad, " sup": 0.2, " the": 0.01}


class Stub(ThreadingHTTPServer):
    def __init__(self, kind):
        super().__init__(("127.0.0.1", 0), Handler)
        self.kind, self.url = kind, f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.keys = [], set()
        self.fault = lambda text: None  # gives a status, "drop", "hang" or "null"
        self.weights = 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()

    def asked(self, word):
        return sum(word in text for text in self.requests)

    def reply(self, route, body, text):
        is_vllm = "vllm" in self.kind
        top = [{"token": token, "logprob": math.log(p)} for token, p in top_list(text).items()]
        step = {"token": " sup", "top_logprobs": top}
        if route == "/v1/models":
            return {"data": [{"id": "m", "owned_by": "vllm" if is_vllm else "system", "max_model_len": 300}]}
        if is_vllm and route == "/tokenize":
            return {"tokens": [1] * body["add_special_tokens"] + list(text.encode("ascii", "replace"))}
        if is_vllm:
            values = next_characters(body["prompt"], self.weights)
            ids = np.argsort(-values)[: body["logprobs"]] if self.kind == "old vllm" else body["logprob_token_ids"]
            return {"choices": [{"logprobs": {"top_logprobs": [{f"token_id:{i}": values[i] for i in ids}]}}]}
        if self.kind == "ollama":
            if route == "/api/tags":
                return {"models": [{"name": "m:latest", "digest": str(self.weights)}]}
            if "ends" in text and not body["options"]["temperature"]:
                return {"done_reason": "stop"}
            return {"logprobs": [step]} if route == "/api/generate" and body["truncate"] is False else None
        if route == "/v1/completions" and self.kind == "completions" and body["logprobs"] <= 5:
            return {"choices": [{"logprobs": {"top_logprobs": [{one["token"]: one["logprob"] for one in top}]}}]}
        if route == "/v1/chat/completions" and "max_completion_tokens" in body:
            more = [{"token": token, "logprob": math.log(p)} for token, p in top_list(" sup").items()]
            step["top_logprobs"].append({"token": "odd", "logprob": -9999})
            return {"choices": [{"logprobs": {"content": [step, {"token": "erb", "top_logprobs": more}]}}]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        text = body.get("prompt") or body.get("messages", [{"content": ""}])[0]["content"]
        text = bytes(text).decode() if isinstance(text, list) else text
        self.server.requests.append(text)
        self.server.keys.add(self.headers["Authorization"])
        fault = self.server.fault(text)
        if fault in ("drop", "hang"):
            return time.sleep(1 if fault == "hang" else 0)
        reply = self.server.reply(self.path, body, text)
        status = fault if isinstance(fault, int) else 200 if reply else 404
        if fault == "null":
            reply = {"choices": [{"logprobs": None}], "logprobs": None}
        if status != 200:
            cause = "maximum context length exceeded" if status == 400 else f"no, {self.headers['Authorization']}"
            reply = {"error": {"message": cause}}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "0.2" if status == 429 else "0.01")
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass
