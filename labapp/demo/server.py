"""A small model behind llama.cpp's server: `python -m labapp.demo.server PORT`."""

import argparse
import os
import signal
import threading
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

MODEL = "ibm-granite/granite-3.3-2b-instruct"
QUANTISATION = "Q4_0"
FILES = ["*.json", "*.safetensors", "*.jinja"]
SLOTS = 1
SLOT_TOKENS = 8192
PROMPT_CACHE_MIB = 512


def weights_path(model: str = MODEL, quantisation: str = QUANTISATION) -> Path:
    # In the cache rather than ASSAY_HOME: it can be made again, and belongs in no backup.
    return user_cache_path("assay", ensure_exists=True) / f"{Path(model).name}-{quantisation}.gguf"


def download(model: str) -> Path:
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(model, allow_patterns=FILES, ignore_patterns="*/*"))


def fetch_weights(model: str = MODEL, quantisation: str = QUANTISATION) -> Path:
    from labapp.demo.convert import convert

    path = weights_path(model, quantisation)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            convert(download(model), path, quantisation)
    return path


def serve(port: int, model: str, quantisation: str, slots: int, threads: int) -> None:
    import xllamacpp

    # Ctrl-C reaches every process of the terminal, and calls in flight still need this one.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    settings = xllamacpp.CommonParams()
    settings.model.path = str(fetch_weights(model, quantisation))
    settings.model_alias = {model}
    settings.hostnames, settings.port = ["127.0.0.1"], port
    settings.n_parallel, settings.n_ctx = slots, slots * SLOT_TOKENS
    # Baseline and candidate take turns in a slot, so each prompt is looked up in the cache.
    settings.cache_ram_mib, settings.slot_prompt_similarity = PROMPT_CACHE_MIB, 0
    # On a CPU it nearly halves the speed of writing after a long prompt.
    settings.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    settings.cpuparams.n_threads = settings.cpuparams_batch.n_threads = threads
    settings.verbosity, settings.ui = 0, False
    server = xllamacpp.Server(settings)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    print(f"{model} is at {server.listening_address}/v1", flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--quantisation", default=QUANTISATION, choices=["BF16", "Q8_0", "Q4_0"])
    parser.add_argument("--slots", type=int, default=SLOTS)
    parser.add_argument("--threads", type=int, default=min(8, os.cpu_count() or 1))
    serve(**vars(parser.parse_args()))
