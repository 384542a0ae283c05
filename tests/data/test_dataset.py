from hypothesis import given
from hypothesis import strategies as st

from seqstudio.data.dataset import ExampleIds

KEYS = st.lists(st.sampled_from("abcdef"), max_size=4)


@given(st.lists(KEYS, max_size=6), KEYS)
def test_an_example_is_known_when_half_of_its_keys_are(examples, known):
    expected = [bool(keys) and 2 * sum(k in known for k in keys) >= len(keys) for keys in examples]
    assert ExampleIds.of(examples).among(ExampleIds.of([known]).ids).tolist() == expected
