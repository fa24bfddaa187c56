"""Converting a SmolLM2 or Granite download from safetensors to GGUF, without torch."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (importing it teaches NumPy the bfloat16 that the weights are in)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

Weights = NDArray[np.float32]

FAMILIES = {
    "llama": ("llama", "smollm"),
    "granite": ("granite", "refact"),
    "granitemoehybrid": ("granite", "dbrx"),  # Only those with no experts and no Mamba layers.
}
"""By `model_type`: llama.cpp's architecture, and its name for the way text is split."""


def convert(download: Path, target: Path, quantisation: str) -> None:
    write_model(download, target, quantisation, read_json(download / "config.json"), read(download))


def write_model(
    download: Path,
    target: Path,
    quantisation: str,
    config: Any,
    weights: Iterable[tuple[str, Weights]],
) -> None:
    architecture, splitter = FAMILIES[config["model_type"]]
    partial = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, architecture)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantisation}"])
    _add_shape(writer, config)
    _add_tokenizer(writer, download, config, splitter)
    _add_weights(writer, weights, config, gguf.GGMLQuantizationType[quantisation])
    finish(writer)
    partial.replace(target)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read(download: Path) -> Iterator[tuple[str, Weights]]:
    for part in sorted(download.glob("*.safetensors")):
        with safe_open(part, "numpy") as file:
            for name in file.keys():  # noqa: SIM118 (it is not a mapping)
                weights = file.get_tensor(name).astype(np.float32)
                if "shared_mlp.input_linear" in name:  # Granite 4 keeps two matrices as one.
                    for half, rows in zip(("gate", "up"), np.split(weights, 2), strict=True):
                        yield name.replace("shared_mlp.input_linear", f"mlp.{half}_proj"), rows
                else:
                    yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), weights


def _add_shape(writer: gguf.GGUFWriter, config: Any) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    if writer.arch == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def _add_tokenizer(writer: gguf.GGUFWriter, download: Path, config: Any, splitter: str) -> None:
    tokenizer = read_json(download / "tokenizer.json")
    added, merges = tokenizer["added_tokens"], tokenizer["model"]["merges"]
    vocabulary = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    kind = gguf.TokenType
    kinds = {t["content"]: kind.CONTROL if t["special"] else kind.USER_DEFINED for t in added}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, kind.NORMAL) for token in tokens])
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    if (own_file := download / "chat_template.jinja").exists():
        writer.add_chat_template(own_file.read_text("utf-8"))
    else:
        writer.add_chat_template(read_json(download / "tokenizer_config.json")["chat_template"])


def _add_weights(
    writer: gguf.GGUFWriter,
    tensors: Iterable[tuple[str, Weights]],
    config: Any,
    quantisation: gguf.GGMLQuantizationType,
) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q": config["num_attention_heads"], "k": config["num_key_value_heads"]}
    for name, weights in tensors:
        if rotated := re.search(r"\.([qk])_proj\.", name):
            weights = _interleave(weights, heads[rotated[1]])
        renamed = names.get_name(name, try_suffixes=(".weight",))
        assert renamed, f"llama.cpp has no name for {name}"
        if weights.ndim == 1:
            writer.add_tensor(renamed, weights)
        else:
            # The embeddings also choose each token, so they suffer most from fewer bits.
            kind = gguf.GGMLQuantizationType.Q8_0 if "embed" in name else quantisation
            writer.add_tensor(renamed, gguf.quants.quantize(weights, kind), raw_dtype=kind)


def _interleave(weights: Weights, heads: int) -> Weights:
    """llama.cpp rotates neighbouring rows of a head, where the download pairs its two halves."""
    halves = weights.reshape(heads, 2, -1, weights.shape[1])
    return halves.swapaxes(1, 2).reshape(weights.shape)
