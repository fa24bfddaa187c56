"""Converting and serving, on a Granite of one layer with random weights."""

import json
import sys
from importlib.util import find_spec

import numpy as np

from benchmarks.serving import fetch, serving
from labapp.base.process import free_port
from tests.support.services import needs

WIDTH, TOKENS = 64, [chr(code) for code in range(33, 127)] + ["ab"]
CONFIG = {
    "model_type": "granite",
    **dict.fromkeys(("hidden_size", "intermediate_size"), WIDTH),
    **dict.fromkeys(("num_attention_heads", "num_key_value_heads", "num_hidden_layers"), 1),
    **dict.fromkeys(("bos_token_id", "eos_token_id"), len(TOKENS)),
    **{f"{part}_multiplier": 1.0 for part in ("attention", "embedding", "residual")},
    **{"logits_scaling": 1.0, "rms_norm_eps": 1e-5, "rope_theta": 1e4},
    "max_position_embeddings": 8192,
}


def write_download(folder):
    from safetensors.numpy import save_file

    matrices = [f"self_attn.{p}" for p in "qkvo"] + [f"mlp.{p}" for p in ("gate", "up", "down")]
    shapes = {
        "embed_tokens": (len(TOKENS) + 1, WIDTH),
        **{f"layers.0.{name}_proj": (WIDTH, WIDTH) for name in matrices},
        **{f"layers.0.{name}_layernorm": WIDTH for name in ("input", "post_attention")},
        "norm": WIDTH,
    }
    draw = np.random.default_rng(1).standard_normal
    weights = {f"model.{name}.weight": draw(shape, np.float32) for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors")
    tokenizer = {
        "model": {"vocab": {token: n for n, token in enumerate(TOKENS)}, "merges": ["a b"]},
        "added_tokens": [{"id": len(TOKENS), "content": "<end>", "special": True}],
    }
    (folder / "config.json").write_text(json.dumps(CONFIG))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "chat_template.jinja").write_text(
        "{% for m in messages %}{{ m.content }}{% endfor %}"
    )


def test_a_converted_download_is_served(tmp_path, monkeypatch):
    needs(find_spec("xllamacpp"), "the demo extra is not installed")
    from labapp.demo.convert import convert
    from labapp.demo.server import QUANTISATION, weights_path

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    write_download(tmp_path)
    convert(tmp_path, weights_path(), QUANTISATION)
    url = f"http://127.0.0.1:{(port := free_port())}"
    with serving([sys.executable, "-m", "labapp.demo.server", port], f"{url}/health"):
        asked = {"messages": [{"role": "user", "content": "abc"}], "max_tokens": 1}
        usage = json.loads(fetch(f"{url}/v1/chat/completions", asked))["usage"]
    assert (usage["prompt_tokens"], usage["completion_tokens"]) == (2, 1)
