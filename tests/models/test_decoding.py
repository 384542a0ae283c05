from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.jobs import Monitor
from seqstudio.models.decoding import beam_search, sample, search_graphs
from seqstudio.models.vocabulary import END, START

WORDS = (4, 5, 6)


def bigrams(seed):
    return np.log(np.random.default_rng(seed).dirichlet(np.ones(7), 7)).astype(np.float32)


def search(tables, limit, width, no_repeat=99, keep=1):
    owners = np.arange(len(tables))

    def advance(tokens, parents):
        nonlocal owners
        owners = owners[parents]
        return np.array(tables)[owners, tokens]

    found = beam_search(advance, np.full(len(tables), limit), width, 0.0, no_repeat, keep)
    found = [[each.tokens for each in own] for own in found]
    return [each[0] for each in found] if keep == 1 else found


@given(st.integers(0, 10_000))
def test_a_wide_beam_finds_the_likeliest_sequence(seed):
    table = bigrams(seed)
    every = [list(words) for length in (1, 2, 3) for words in product(WORDS, repeat=length)]
    best = max(every, key=lambda words: table[[START, *words], [*words, END]].sum())
    assert search([table], limit=3, width=27) == [best]


@given(st.integers(0, 10_000))
def test_the_alternatives_are_the_next_likeliest(seed):
    table = bigrams(seed)
    every = [list(words) for length in (1, 2, 3) for words in product(WORDS, repeat=length)]
    every.sort(key=lambda words: -table[[START, *words], [*words, END]].sum())
    assert search([table], limit=3, width=27, keep=3) == [every[:3]]


@given(st.lists(st.integers(0, 10_000), min_size=2, max_size=5))
def test_a_batch_gives_what_each_input_gives_alone(seeds):
    tables = [bigrams(seed) for seed in seeds]
    assert search(tables, 6, 2) == [search([table], 6, 2)[0] for table in tables]


@given(st.lists(st.integers(0, 10_000), min_size=1, max_size=4))
def test_each_candidate_keeps_its_own_row_of_a_graphs_cache(seeds):
    tables = np.array([bigrams(seed) for seed in seeds])

    def step(tokens, owners):
        return [tables[owners, tokens] + 50, owners]

    inputs, limits = np.arange(len(tables)), np.full(len(tables), 6)
    options = {"width": 2, "length_penalty": 0.0, "no_repeat": 2}
    found = search_graphs(lambda owners: [owners], step, inputs, limits, Monitor(), **options)
    assert [best.tokens for [best] in found] == search(tables, 6, 2, no_repeat=2)


def test_a_model_that_loops_is_stopped():
    def advance(tokens, _parents):
        return np.tile([-9, -9, -9, -30, -0.01, -9, -9], (len(tokens), 1))

    [[(found, _)]] = beam_search(advance, np.array([9]), 2, 1.0, no_repeat=3)
    triples = list(zip(found, found[1:], found[2:], strict=False))
    assert 0 < len(triples) == len(set(triples))


def test_sampling_follows_the_probabilities_and_skips_markers():
    logits, random = np.log([9, 9, 9, 9, 0.2, 0.8]), np.random.default_rng(0)
    draws = [sample(logits, 1.0, random) for _ in range(3000)]
    assert set(draws) == {4, 5}
    assert draws.count(5) / 3000 == pytest.approx(0.8, abs=0.03)
    assert {sample(logits, 0, random) for _ in range(20)} == {5}


@pytest.mark.parametrize(
    ("limits", "kept"), [({"top_k": 2}, {5, 7}), ({"top_p": 0.8}, {4, 5, 7}), ({}, {4, 5, 6, 7})]
)
def test_top_k_and_top_p_cut_the_tail(limits, kept):
    logits, random = np.log([9, 9, 9, 9, 0.2, 0.4, 0.1, 0.3]), np.random.default_rng(0)
    assert {sample(logits, 1, random, **limits) for _ in range(200)} == kept
