"""Convert SmolLM3 from safetensors to an 8-bit GGUF file for Ollama.

Usage: to_gguf.py MODEL_DIR OUTPUT

llama.cpp's converter is not packaged, and needs PyTorch. This one handles only
what SmolLM3 uses: its layout, in bfloat16.
"""

import json
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray


def read_tensors(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Read the file directly, because NumPy has no bfloat16 to load it into."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        header.pop("__metadata__", None)
        base = file.tell()
        for name, entry in header.items():
            if entry["dtype"] != "BF16":
                sys.exit(f"{path}: {name} is {entry['dtype']}, expected BF16")
            start, end = entry["data_offsets"]
            file.seek(base + start)
            # A bfloat16 is the upper half of a float32.
            bits = np.frombuffer(file.read(end - start), "<u2").astype(np.uint32) << 16
            yield name, bits.view(np.float32).reshape(entry["shape"])


def add_tokenizer(writer: gguf.GGUFWriter, path: Path) -> None:
    tokenizer = json.loads(path.read_bytes())
    vocab = tokenizer["model"]["vocab"]
    kinds = dict.fromkeys(vocab, gguf.TokenType.NORMAL)
    for token in tokenizer["added_tokens"]:
        vocab[token["content"]] = token["id"]
        # A control token is dropped from the reply, and <tool_call> must reach it.
        kinds[token["content"]] = (
            gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        )
    tokens = sorted(vocab, key=vocab.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smaug-bpe")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds[token] for token in tokens])
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_add_bos_token(False)


def convert(source: Path, output: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(output, "smollm3")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(head_size)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    add_tokenizer(writer, source / "tokenizer.json")

    names = gguf.TensorNameMap(gguf.MODEL_ARCH.SMOLLM3, config["num_hidden_layers"])
    q8 = gguf.GGMLQuantizationType.Q8_0
    shards = sorted(source.glob("*.safetensors"))
    for name, weights in chain.from_iterable(map(read_tensors, shards)):
        target = names.get_name(name, try_suffixes=[".weight"])
        if target is None:
            sys.exit(f"{source}: unknown tensor {name}")
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # Rotary embeddings pair a head's rows i and i + head_size/2 in the
            # source, but neighbouring rows in GGUF.
            rows = np.arange(len(weights)).reshape(-1, 2, head_size // 2)
            weights = weights[rows.transpose(0, 2, 1).ravel()]
        if weights.ndim == 1:
            writer.add_tensor(target, weights)
        else:
            writer.add_tensor(target, gguf.quantize(weights, q8), raw_dtype=q8)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: to_gguf.py MODEL_DIR OUTPUT")
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
