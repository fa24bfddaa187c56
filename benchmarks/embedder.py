# /// script
# dependencies = ["huggingface-hub", "numpy", "onnxruntime", "tokenizers>=0.21,<0.23"]
# ///
"""all-MiniLM-L6-v2 behind OpenAI's /embeddings, on loopback: `embedder.py PORT`."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"

network = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
tokenizer.no_padding()
tokenizer.enable_truncation(256)


def embed(tokens):
    ids = np.array([tokens])
    given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    return network.run(None, given)[0][0].mean(axis=0).tolist()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        texts = [each.ids for each in tokenizer.encode_batch(asked["input"])]
        data = [{"index": n, "embedding": embed(tokens)} for n, tokens in enumerate(texts)]
        usage = dict.fromkeys(("prompt_tokens", "total_tokens"), sum(map(len, texts)))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"model": MODEL, "data": data, "usage": usage}).encode())


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
