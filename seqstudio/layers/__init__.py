"""Network blocks, tokenizers and decoding, written once for all tasks."""
