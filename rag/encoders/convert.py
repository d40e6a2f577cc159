"""Turns a BERT or XLM-R checkpoint into a CTranslate2 model in int8. Run as `convert ORIGINAL TARGET`."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import common_spec, transformer_spec
from safetensors.numpy import load_file

from istok.rag.encoders.loading import DESCRIPTIONS, WEIGHTS

# The layers between the first token's state and a reranker's score, as each family names them.
_HEADS = {"bert": ("pooler.dense", "classifier"), "xlm-roberta": ("classifier.dense", "classifier.out_proj")}


def convert(original: Path, target: Path) -> None:
    config = json.loads((original / "config.json").read_text(encoding="utf-8"))
    family = config.get("model_type")
    if family not in _HEADS or config.get("hidden_act") != "gelu":
        sys.exit(f"only BERT and XLM-R models with GELU are supported, and this one is {family}")
    weights = {
        name.removeprefix("bert.").removeprefix("roberta."): value.astype(np.float32, copy=False)
        for name, value in load_file(original / WEIGHTS).items()
    }
    spec = transformer_spec.TransformerEncoderModelSpec(_encoder_spec(config, weights))
    spec.config.layer_norm_epsilon = config["layer_norm_eps"]
    # The model is always given ids, so the vocabulary only has to be of the right size.
    spec.register_vocabulary([str(i) for i in range(len(weights["embeddings.word_embeddings.weight"]))])
    spec.validate()
    spec.optimize(quantization="int8")
    target.mkdir(parents=True)
    spec.save(str(target))
    # Reading its 250,000 words would take most of the loading time.
    (target / "vocabulary.json").write_text('["0"]', encoding="ascii")

    hidden, output = _HEADS[family]
    if f"{output}.weight" in weights:
        layers = {"hidden": hidden, "output": output}
        head = {
            f"{k}_{part}": weights[f"{v}.{part}"] for k, v in layers.items() for part in ("weight", "bias")
        }
        np.savez(target / "head.npz", allow_pickle=False, **head)
    for name in DESCRIPTIONS:
        if (original / name).is_file():
            (target / "original" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original / name, target / "original" / name)


def _encoder_spec(config: dict[str, Any], weights: dict[str, Any]) -> Any:
    def norm(spec: Any, name: str) -> None:
        spec.gamma, spec.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def linear(spec: Any, *names: str) -> None:
        spec.weight = np.concatenate([weights[f"{name}.weight"] for name in names])
        spec.bias = np.concatenate([weights[f"{name}.bias"] for name in names])

    encoder = transformer_spec.TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        pre_norm=False,
        activation=common_spec.Activation.GELU,
        layernorm_embedding=True,
        num_source_embeddings=2,
        embeddings_merge=common_spec.EmbeddingsMerge.ADD,
    )
    encoder.scale_embeddings = False
    encoder.embeddings[0].weight = weights["embeddings.word_embeddings.weight"]
    encoder.embeddings[1].weight = weights["embeddings.token_type_embeddings.weight"]
    # XLM-R counts positions from just after its padding id.
    first_position = 2 if config["model_type"] == "xlm-roberta" else 0
    encoder.position_encodings.encodings = weights["embeddings.position_embeddings.weight"][first_position:]
    norm(encoder.layernorm_embedding, "embeddings.LayerNorm")
    for index, layer in enumerate(encoder.layer):
        at = f"encoder.layer.{index}"
        linear(
            layer.self_attention.linear[0], *(f"{at}.attention.self.{x}" for x in ("query", "key", "value"))
        )
        linear(layer.self_attention.linear[1], f"{at}.attention.output.dense")
        norm(layer.self_attention.layer_norm, f"{at}.attention.output.LayerNorm")
        linear(layer.ffn.linear_0, f"{at}.intermediate.dense")
        linear(layer.ffn.linear_1, f"{at}.output.dense")
        norm(layer.ffn.layer_norm, f"{at}.output.LayerNorm")
    return encoder


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
