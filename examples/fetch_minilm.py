"""Writes a real input for pool.c: MiniLM's word-embedding table, and the tokens of a text.

Needs: pip install numpy huggingface_hub safetensors tokenizers
"""

import argparse
import json
import re
import sys
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from tokenizers import Tokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def read_sentences(path: Path | None, limit: int) -> list[str]:
    text = path.read_text(encoding="utf-8-sig") if path else " ".join(topics.values())
    sentences = [sentence for sentence in re.split(r"(?<=[.!?]) ", " ".join(text.split())) if sentence]
    return sentences[:limit]


def tokenize(sentences: list[str]) -> list[list[int]]:
    settings = json.loads(Path(hf_hub_download(MODEL, "tokenizer.json")).read_bytes())
    tokenizer = Tokenizer.from_str(json.dumps(settings | {"padding": None, "truncation": None}))
    # From version 1.0 of tokenizers on, only a compiled tokenizer encodes.
    encoder = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    return [encoder.encode(sentence).ids for sentence in sentences]


def write_input(sentences: list[str], folder: Path) -> None:
    with safe_open(hf_hub_download(MODEL, "model.safetensors"), framework="numpy") as weights:
        table = weights.get_tensor("embeddings.word_embeddings.weight")
    ids = tokenize(sentences)
    lengths = np.array([len(tokens) for tokens in ids])
    arrays = {
        "table": table.astype(np.float32),
        "tokens": np.concatenate(ids).astype(np.int64),
        # Leaves out [CLS] and [SEP], which the tokenizer puts around each sentence.
        "keep": np.concatenate([[False] + [True] * (length - 2) + [False] for length in lengths]),
        "sentences": np.repeat(np.arange(len(sentences), dtype=np.int64), lengths),
        # The longer half, longest first.
        "picks": np.argsort(-lengths, kind="stable")[: (len(sentences) + 1) // 2].astype(np.int64),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    print(f"Wrote a {table.shape} table and {lengths.sum()} tokens in {len(sentences)} sentences to {folder}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).resolve().parent.parent / "build" / "minilm"
    parser.add_argument("folder", nargs="?", type=Path, default=default, help="default: build/minilm")
    parser.add_argument("--text", type=Path, help="a UTF-8 file (default: Python's language reference)")
    parser.add_argument("--sentences", type=int, default=2000, help="the most to take (default: 2000)")
    options = parser.parse_args()
    try:
        sentences = read_sentences(options.text, max(options.sentences, 0))
        if not sentences:
            sys.exit("error: there are no sentences to take")
        write_input(sentences, options.folder)
    except UnicodeDecodeError as error:
        sys.exit(f"error: {options.text} is not UTF-8: {error}")
    except OSError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
