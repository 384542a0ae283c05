"""What captioning kept from VGG16 is used only while that download can be trusted."""

import os
from contextlib import closing

import numpy as np

from seqstudio.models.registry import open_model
from seqstudio.tasks.caption import variants
from seqstudio.tasks.caption.captioner import Description
from seqstudio.tasks.caption.sample import sample_photo
from seqstudio.tasks.caption.settings import CaptionRequest
from seqstudio.tasks.caption.store import CaptionBatch, CaptionStore, list_photos
from seqstudio.tasks.caption.task import TASK


def test_features_older_than_the_download_are_made_again(only_vgg, monitor):
    model = open_model(TASK.starter, TASK, monitor)
    [file] = model.feature_files([sample_photo()], monitor).values()
    right = np.load(file)
    np.save(file, right * 0)
    os.utime(file, (0, 0))
    [file] = model.feature_files([sample_photo()], monitor).values()
    assert np.array_equal(np.load(file), right)


def test_captions_of_version_0_1_are_kept_until_the_download_is_damaged(monitor, monkeypatch):
    photos, request = list_photos([sample_photo()], monitor), CaptionRequest()
    with closing(CaptionStore()) as stored:
        maker = "d039ab0d4b9311b617e8ffec1d06c8464364aeb3 short"
        stored.save_description(photos[0], maker, Description(caption="Old."))
    for is_intact, pending in ((True, []), (False, photos)):
        monkeypatch.setattr(variants, "never_replaced", lambda *_, intact=is_intact: intact)
        assert CaptionBatch(photos, "smolvlm", request, monitor).pending == pending
