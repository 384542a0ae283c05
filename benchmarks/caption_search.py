"""The speed and quality of a search of 20,000 of Flickr8k's captions.

python benchmarks/caption_search.py --data FOLDER [--limits]

`--limits` gives the tables from which the limits of similarity were chosen, on training captions.
"""

import argparse
import time
from collections import Counter, defaultdict
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import mean, median
from unittest.mock import patch

import numpy as np
from harness import lines_of, scratch_library, seconds

from seqstudio.core.jobs import Monitor
from seqstudio.models.downloads import fetch
from seqstudio.models.loader import unload_idle
from seqstudio.models.shared import MINILM
from seqstudio.tasks.caption import meaning, search
from seqstudio.tasks.caption.keywords import suggest_keywords
from seqstudio.tasks.caption.matching import WordIndex
from seqstudio.tasks.caption.search import IndexedPhoto, SearchIndex
from seqstudio.tasks.caption.words import split_words, stem

SIZE = 20_000
QUERIES = (
    *("a", "dog", "man", "puppy", "vehicle", "do", "skateb", "cat camera", "children running"),
    *('"in the"', '"red shirt" man', "keyword:beach", "kids at the seaside", "xyzzy"),
    "a little girl in a pink dress climbs the stairs of a wooden house",
)
NONSENSE = ("asdfgh", "qwerty zxcv", "xyzzy", "blorft", "lorem ipsum dolor", "jjjj", "invoice tax")
MONITOR = Monitor()


def captions_of(data: Path, part: str) -> list[list[str]]:
    """The five captions of each photo."""
    by_photo = defaultdict(list)
    for line in lines_of(data / "captioning" / "flickr8k.token.txt"):
        name, caption = line.split("\t")
        by_photo[name.partition("#")[0]].append(caption)
    return [by_photo[name] for name in lines_of(data / "captioning" / f"flickr8k.{part}.txt")]


def photos_for(captions: list[str], folder: Path) -> list[IndexedPhoto]:
    """A search checks that its hits are there, so each has a file."""
    photos = []
    for at, caption in enumerate(captions):
        path = folder / f"Album {at // 500}" / f"IMG_{at:05}.jpg"
        path.parent.mkdir(exist_ok=True)
        path.touch()
        photos.append(IndexedPhoto(path, str(at), caption, suggest_keywords(caption)))
    return photos


def speed(captions: list[str]) -> None:
    with scratch_library() as folder, closing(SearchIndex()) as index:
        photos = photos_for(captions, folder)
        print(f"Indexing {len(photos):,} captions: {seconds(partial(index.update, photos)):.1f} s")
        print(f"Their vectors: {seconds(partial(index.add_vectors, MONITOR)):.1f} s")
        search._loaded.cache_clear()
        unload_idle(0)
        print(f"First search after launch: {seconds(partial(index.search, 'dog', MONITOR)):.2f} s")
        index.update([photos[0]._replace(caption="An edited caption.")])
        edited = seconds(partial(index.search, "dog", MONITOR))
        print(f"First search after an edit: {1000 * edited:.0f} ms")
        print(f"On disk: {(folder / index.file_name).stat().st_size / 1e6:.0f} MB\n")
        print("| Query | By words | By meaning | Median ms | Slowest ms | CPU ms |")
        print("|---" * 6 + "|")
        for query in QUERIES:
            began = time.process_time()
            times = [1000 * seconds(partial(index.search, query, MONITOR)) for _ in range(10)]
            cpu, found = 100 * (time.process_time() - began), index.search(query, MONITOR)
            counts = f"{found.by_words:,} | {found.by_meaning:,}"
            print(f"| {query} | {counts} | {median(times):.0f} | {max(times):.0f} | {cpu:.0f} |")


def recall(index: SearchIndex, queries: list[str], by_meaning: bool) -> float:
    """The share of the queries that have their own photo among the first ten hits."""
    return mean(
        any(hit.digest == str(at) for hit in index.search(query, MONITOR, 10, by_meaning).hits)
        for at, query in enumerate(queries)
    )


def quality(photos: list[list[str]]) -> None:
    """Each photo is indexed by its first caption, and looked for by its second."""
    whole = [own[1] for own in photos]
    short = [" ".join(suggest_keywords(caption)[:3]) + " " for caption in whole]
    with scratch_library() as folder, closing(SearchIndex()) as index:
        index.update(photos_for([own[0] for own in photos], folder))
        index.add_vectors(MONITOR)
        print(f"\n| Recall@10 among {len(photos):,} | Words | With meaning |\n|---|---|---|")
        for title, queries in (("Another caption", whole), ("Three of its keywords", short)):
            shares = (f"{recall(index, queries, each):.1%}" for each in (False, True))
            print(f"| {title} | {' | '.join(shares)} |")
        found = sum(len(index.search(query, MONITOR).hits) for query in NONSENSE)
        print(f"\nHits for {len(NONSENSE)} queries of nonsense: {found}")


def word_limits(photos: list[list[str]]) -> None:
    """A hit for a word counts as right if one of the photo's four other captions has the word."""
    words = WordIndex[int]()
    meanings = meaning.MeaningIndex(words)
    for at, own in enumerate(photos):
        words.put(at, own[0])
        meanings.put(at, own[0])
    texts = meanings.missing()
    meanings.add_vectors(dict(zip(texts, meaning.encode(texts, MONITOR), strict=True)))
    others = [set(map(stem, split_words(" ".join(own[1:])))) for own in photos]
    counts = Counter(word for own in photos for word in suggest_keywords(own[0]))
    queries = [word for word, count in counts.items() if count >= 10 and word.isalpha()]

    def scores(word: str) -> np.ndarray:
        own = meanings.word_scores([word], MONITOR)[0, : len(photos)]
        own[list(words.find(f"{word} "))] = 0
        return own

    every = np.array(list(map(scores, queries)))
    right = np.array([[stem(word) in own for own in others] for word in queries])
    dogs = list(words.find("dog"))
    print(f"{len(queries)} words. By chance {right[every != 0].mean():.1%} are right.\n")
    print("| Limit | Hits | Right | Dogs for puppy | Dogs for cat |\n|---|---|---|---|---|")
    for limit in (0.9, 0.95, 1.0, 1.03, 1.05, 1.1):
        shares = (f"{(scores(word)[dogs] >= limit).mean():.1%}" for word in ("puppy", "cat"))
        hits = every >= limit
        print(f"| {limit} | {hits.sum():,} | {right[hits].mean():.1%} | {' | '.join(shares)} |")


def sentence_limits(photos: list[list[str]]) -> None:
    queries = [own[1] for own in photos[:300]]
    with scratch_library() as folder, closing(SearchIndex()) as index:
        index.update(photos_for([own[0] for own in photos], folder))
        index.add_vectors(MONITOR)
        print("\n| Limit | Recall@10 | Median hits |\n|---|---|---|")
        for limit in (0.4, 0.45, 0.5, 0.55, 0.6):
            with patch.object(meaning, "SENTENCE_LIMIT", limit):
                hits = median(index.search(query, MONITOR, 0).by_meaning for query in queries)
                print(f"| {limit} | {recall(index, queries, True):.1%} | {hits:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md")
    parser.add_argument("--limits", action="store_true")
    options = parser.parse_args()
    for file in MINILM.files:
        fetch(file, MONITOR)
    train = captions_of(options.data, "train")
    if options.limits:
        with scratch_library():
            word_limits(train)
        sentence_limits(train[:1000])
    else:
        speed([caption for own in train for caption in own][:SIZE])
        quality(captions_of(options.data, "test"))


if __name__ == "__main__":
    main()
