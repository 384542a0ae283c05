"""What captioning kept from VGG16 is used only while that download can be trusted."""

import os
from contextlib import closing

import numpy as np

from seqstudio.core.paths import content_hash
from seqstudio.models import store
from seqstudio.models.pinned import VGG16
from seqstudio.tasks.caption import features
from seqstudio.tasks.caption.batch import Batch, list_photos
from seqstudio.tasks.caption.heritage import SHIPPED
from seqstudio.tasks.caption.notebook import Notebook
from seqstudio.tasks.caption.results import Description
from seqstudio.tasks.caption.sample import sample_photo
from seqstudio.tasks.caption.settings import CaptionRequest


def test_features_older_than_the_download_are_made_again(only_vgg, monitor):
    file = features.cached(sample_photo(), monitor)
    right = np.load(file)
    np.save(file, right * 0)
    os.utime(file, (0, 0))
    assert np.array_equal(np.load(features.cached(sample_photo(), monitor)), right)


def test_captions_of_version_0_1_are_kept_until_the_download_is_damaged(only_vgg, monitor):
    photos, request = list_photos([sample_photo()], monitor), CaptionRequest()
    maker = f"{content_hash(store.find(SHIPPED).folder / 'model.json')} {request.beam}"
    with closing(Notebook()) as notebook:
        notebook.keep_description(photos[0], maker, Description(caption="Old."))
    assert Batch(photos, SHIPPED, request, monitor).pending == []
    VGG16.path.unlink()
    with VGG16.path.open("wb") as zeroed:
        zeroed.truncate(VGG16.size)
    assert Batch(photos, SHIPPED, request, monitor).pending == photos
