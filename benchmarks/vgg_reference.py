"""What `timm` makes of scikit-learn's sample photos: the figures in tests/models/test_vgg16.py.

Needs the `peers` dependency group. It shares no code with SeqStudio.

    python benchmarks/vgg_reference.py
"""

import timm
import torch
from PIL import Image
from sklearn.datasets import load_sample_image
from torchvision import transforms

model = timm.create_model("vgg16.tv_in1k", pretrained=True).eval()
prepare = transforms.Compose(
    [
        transforms.Resize((224, 224)),
        transforms.ToTensor(),
        transforms.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"]),
    ]
)
for name in ("china.jpg", "flower.jpg"):
    with torch.no_grad():
        top = model(prepare(Image.fromarray(load_sample_image(name)))[None]).softmax(1)[0].topk(5)
    print(name, {int(i): round(float(p), 5) for p, i in zip(*top, strict=True)})
