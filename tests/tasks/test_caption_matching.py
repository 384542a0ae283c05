import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.tasks.caption.keywords import MOST_KEYWORDS, suggest_keywords
from seqstudio.tasks.caption.matching import WordIndex
from seqstudio.tasks.caption.words import split_words, stem

PHOTOS = {
    "cat": ("A cat is looking at the camera.", (), "pets/IMG_2041.jpg"),
    "women": ("Two women run with many dogs.", ("sandy beach", "holiday"), "b.jpg"),
    "men": ("Men are riding past a red car.", (), "SummerTrip2019/c.jpg"),
    "child": ("A child's red ball on the beach, by a car", (), "d.jpg"),
    "café": ("Un CAFÉ près de la Straße à Łódź", (), "e.jpg"),
    "chinese": ("一只猫在沙发上", (), "f.jpg"),
    "korean": ("고양이가 자고 있다", (), "g.jpg"),
    "hindi": ("एक बिल्ली सो रही है", (), "h.jpg"),
}


def index_of(photos):
    index = WordIndex()
    for key, fields in photos.items():
        index.put(key, *fields)
    return index


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("cat camera", "cat"),
        ("CAMERA, cats!", "cat"),
        ("the cat with a camera", "cat"),
        ("cat dog", ""),
        ("man", "men"),
        ("woman running", "women"),
        ("children", "child"),
        ("rode", "men"),
        ("cam", "cat"),
        ("cam ", ""),
        ("cam cat", ""),
        ("ca", "cat men child café"),
        ("red car", "men child"),
        ('"red car"', "men"),
        ("“red cars”", "men"),
        ('"red ca', "men"),
        ('"car red"', ""),
        ("beach", "women child"),
        ("keyword:beach", "women"),
        ("Keyword: hol", "women"),
        ('keyword:"sandy beach" dog', "women"),
        ('keyword:"beach holiday"', ""),
        ("caption:beach", "child"),
        ("img_2041.jpg", "cat"),
        ("pets", "cat"),
        ("summer 2019", "men"),
        ("name:cat", ""),
        ("cafe strasse lodz", "café"),
        ("pre\u0300s", "café"),
        ("沙发", "chinese"),
        ("沙发、猫", "chinese"),
        ("发沙", ""),
        ("고양이", "korean"),
        ("बिल्ली", "hindi"),
        ("cat* AND (camera) -^%", "cat"),
    ],
)
def test_a_query_finds_whole_words_in_any_order(query, found):
    assert index_of(PHOTOS).find(query) == set(found.split())


def test_man_finds_nothing_among_women():
    assert not index_of({1: ("A woman with many mangoes",)}).find("man")


def test_a_word_of_the_index_is_no_prefix():
    index = index_of({1: ("A carpet",), 2: ("Two cars",)})
    assert index.find("car") == {2}
    index.remove(2)
    assert index.find("car") == {1}


@pytest.mark.parametrize("query", ["", " ", '"', "*?(", "keyword:"])
def test_a_query_without_words_leaves_nothing_out(query):
    assert index_of(PHOTOS).find(query) == set(PHOTOS)


def test_forms_share_a_stem_and_other_words_do_not():
    groups = """
        ski,skis,skiing,skied sky,skies car,cars care,caring plane,planes plan,planned box,boxes
        puppy,puppies carry,carried,carrying swim,swam,swimming dance,dancing,dances ear earring
        park,parks parked bus,buses leaf,leaves person,people fireman,firemen cookie,cookies
        dress,dresses,dressed smile,smiling fall,falling,fell sled,sledding red ring tie,ties,tied
    """
    stems = [set(map(stem, group.split(","))) for group in groups.split()]
    assert all(len(each) == 1 for each in stems)
    assert len(set.union(*stems)) == len(stems)


@given(st.text(), st.text())
def test_any_caption_is_found_by_itself_and_any_query_is_harmless(caption, query):
    index = index_of({1: (caption,)})
    words = " ".join(split_words(caption))
    assert index.find(f'"{words}"') == index.find(words) == {1}
    assert index.find(query) <= {1}


CAPTIONS = st.lists(st.sampled_from(["a", "dog", "dogs", "dot", "ran", "run", "猫"])).map(" ".join)


@given(st.lists(st.tuples(st.integers(0, 3), st.none() | CAPTIONS)), CAPTIONS)
def test_an_edited_index_matches_like_a_new_one(changes, query):
    index = WordIndex()
    for key, caption in changes:
        index.remove(key) if caption is None else index.put(key, caption)
    left = {key: (caption,) for key, caption in dict(changes).items() if caption is not None}
    assert index.find(query[:-1]) == index_of(left).find(query[:-1])


@pytest.mark.parametrize(
    ("caption", "keywords"),
    [
        ("A cat is looking at the camera.", "cat"),
        ("A camera on a wooden table.", "camera, table"),
        ("A photo of an ostrich.", "ostrich"),
        ("A photo of a grand piano.", "grand piano"),
        ("Two brown teddy bears in front of a traffic light.", "teddy bear, traffic light"),
        ("Three children kick a soccer ball on the grass .", "child, soccer ball, grass"),
        (
            "A dog swims in a lake, mountains in the background",
            "dog, swimming, lake, mountain",
        ),
        ("A man watches the waves.", "man, wave"),
        ("A man and woman stand in a garden.", "man, woman, garden"),
        ("A long-haired girl in a T-shirt and sunglasses", "girl, t-shirt, sunglasses"),
        ("A snow-covered building in New York", "snow, building, new york"),
        ("An orange cat beside an orange.", "cat, orange"),
        ("An orange and white cat in a café", "cat, café"),
        ('A close-up of a sign that says "Keep calm".', "sign"),
        ("Ein Hund läuft über die Wiese.", ""),
        ("Un perro corre en la playa", ""),
        ("Um gato no sofá", ""),
        ("Собака бежит по траве", ""),
        ("一只猫在沙发上", ""),
        ("", ""),
    ],
)
def test_keywords_are_the_things_places_and_activities(caption, keywords):
    assert ", ".join(suggest_keywords(caption)) == keywords


@given(
    st.text() | st.lists(st.sampled_from(["a", "Dog", "runs", "-", "x-", "to", "'s"])).map(" ".join)
)
def test_any_text_gives_a_few_distinct_keywords(caption):
    keywords = suggest_keywords(caption)
    assert len(set(keywords)) == len(keywords) <= MOST_KEYWORDS
    assert all(word and word == word.strip().lower() for word in keywords)
