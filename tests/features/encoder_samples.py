"""Tiny encoders with seeded random weights, and texts for them."""

import json
from pathlib import Path

import numpy as np

WIDTH, INNER, LAYERS, POSITIONS = 32, 48, 3, 40
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "query", ":", "start", "end", "word"]
WORDS += [
    "my",
    "the",
    "order",
    "i",
    "a",
    "to",
    "account",
    "password",
    "refund",
    "parcel",
    "charged",
]
TEXTS = ["refund my order", "i charged the parcel to my account", "password", "zzz the end"]
_BERT = {
    "vocab_size": len(WORDS),
    "hidden_size": WIDTH,
    "intermediate_size": INNER,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 4,
    "max_position_embeddings": POSITIONS,
    "type_vocab_size": 1,
    "hidden_act": "gelu",
    "pad_token_id": 0,
}
CONFIGS = {
    "bert": _BERT,
    "roberta": _BERT | {"layer_norm_eps": 1e-5},
    "xlm-roberta": _BERT | {"hidden_act": "gelu_new"},
    "distilbert": {
        "vocab_size": len(WORDS),
        "dim": WIDTH,
        "hidden_dim": INNER,
        "n_layers": LAYERS,
        "n_heads": 4,
        "max_position_embeddings": POSITIONS,
        "activation": "gelu",
    },
}
# Written by tests/fixtures/make_encoder_states.py, with transformers.
EXPECTED = Path(__file__).parents[1] / "fixtures" / "encoder_states.json"


def write_encoder(folder, kind="bert", shapes=None, **files):
    """`files` are further JSON files, by name."""
    from safetensors.numpy import save_file

    shapes = shapes or json.loads(EXPECTED.read_bytes())[kind]["shapes"]
    random, folder = np.random.default_rng(0), Path(folder)
    weights = {name: random.normal(0, 0.2, shape).astype("f4") for name, shape in shapes.items()}
    for name in weights:
        weights[name] += name.lower().endswith("norm.weight")
    special = {
        word: {"id": word, "ids": [WORDS.index(word)], "tokens": [word]} for word in WORDS[2:4]
    }
    first, last = ({"SpecialToken": {"id": word, "type_id": 0}} for word in special)
    text = {"Sequence": {"id": "A", "type_id": 0}}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [first, text, last],
            "pair": [first, text, last, {"Sequence": {"id": "B", "type_id": 0}}],
            "special_tokens": special,
        },
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {word: number for number, word in enumerate(WORDS)},
        },
    }
    files = {
        "config.json": CONFIGS[kind] | {"model_type": kind},
        "tokenizer.json": tokenizer,
    } | files
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return str(folder)
