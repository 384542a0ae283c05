"""What captioning kept from VGG16 is used only while that download can be trusted."""

import os
from contextlib import closing

import numpy as np

from seqstudio.core.paths import content_hash
from seqstudio.models import store
from seqstudio.models.pinned import VGG16
from seqstudio.models.registry import open_model
from seqstudio.tasks.caption.captioner import Description
from seqstudio.tasks.caption.sample import sample_photo
from seqstudio.tasks.caption.settings import CaptionRequest
from seqstudio.tasks.caption.store import CaptionBatch, CaptionStore, list_photos
from seqstudio.tasks.caption.task import TASK


def test_features_older_than_the_download_are_made_again(only_vgg, monitor):
    model = open_model(TASK.starter, TASK, monitor)
    file = model.features_file(sample_photo(), monitor)
    right = np.load(file)
    np.save(file, right * 0)
    os.utime(file, (0, 0))
    assert np.array_equal(np.load(model.features_file(sample_photo(), monitor)), right)


def test_captions_of_version_0_1_are_kept_until_the_download_is_damaged(only_vgg, monitor):
    photos, request = list_photos([sample_photo()], monitor), CaptionRequest()
    maker = f"{content_hash(store.find(TASK.starter).folder / 'model.json')} {request.beam}"
    with closing(CaptionStore()) as stored:
        stored.save_description(photos[0], maker, Description(caption="Old."))
    assert CaptionBatch(photos, TASK.starter, request, monitor).pending == []
    VGG16.path.unlink()
    with VGG16.path.open("wb") as zeroed:
        zeroed.truncate(VGG16.size)
    assert CaptionBatch(photos, TASK.starter, request, monitor).pending == photos
