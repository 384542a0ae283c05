from hypothesis import assume, given
from hypothesis import strategies as st

from seqstudio.data.splits import related_groups, split_groups
from seqstudio.training.settings import NetworkSettings


@given(st.lists(st.tuples(st.integers(0, 80), st.integers(0, 80)), min_size=3), st.integers(0, 9))
def test_no_key_is_on_two_sides_and_nothing_is_lost(examples, seed):
    groups = related_groups(examples)
    assume(len(groups) >= 3)
    parts = split_groups(examples, groups, NetworkSettings(random_seed=seed), most=5)
    keys = [{key for example in part for key in example} for part in parts]
    assert all(parts)
    assert sum(map(len, keys)) == len(set().union(*keys))
    assert sorted(example for part in parts for example in part) == sorted(examples)


def test_groups_join_through_other_examples_and_keep_the_order_of_the_file():
    keys = [["a"], ["b"], [], ["c", "b"], ["d"], ["d", "a"], ["c"]]
    assert related_groups(iter(keys)) == [[0, 4, 5], [1, 3, 6], [2]]
    assert related_groups([]) == []
