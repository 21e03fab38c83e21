#!/usr/bin/env python3
"""Records what sentence-transformers makes of some texts, for the test of examples/search.

usage: make_embeddings.py FILE.json
"""

import json
import sys
from pathlib import Path

from sentence_transformers import SentenceTransformer

TEXTS = [
    "How do I water a cactus?",
    "Crème brûlée isn't served in Zürich's CAFÉS; it costs $4.50 (or 5€).",
    "東京 is far\tfrom\nМосква 🙂, and snake_case_names are unsplittable",
    "A long passage is cut off where the model's training stopped. " * 30,
]

if __name__ == "__main__":
    embeddings = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(TEXTS)
    rows = [json.dumps({"text": text, "embedding": [round(float(x), 6) for x in row]}) for text, row in zip(TEXTS, embeddings)]
    Path(sys.argv[1]).write_text("[\n" + ",\n".join(rows) + "\n]\n")
