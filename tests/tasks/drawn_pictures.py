"""Drawn screenshots, pages, and pictures that look a little like them."""

import io
import random
import string

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from seqstudio.tasks.caption.sample import sample_photo


def _canvas(size, colour):
    image = Image.new("RGB", size, colour)
    return image, ImageDraw.Draw(image)


def write(draw, box, size=15, ink="black", leading=1.5):
    """Fill a box with lines of made-up words."""
    left, top, right, bottom = box
    chance = random.Random(str(box))
    font = ImageFont.load_default(size)
    letters = string.ascii_lowercase + "aeioun" * 3 + " " * 9
    for y in range(top, bottom - size, round(size * leading)):
        length = int((right - left) / size * 2 * chance.uniform(0.7, 1))
        draw.text((left, y), "".join(chance.choices(letters, k=length)), ink, font)


def real_photo(size):
    with Image.open(sample_photo()) as photo:
        return photo.resize(size)


def as_jpeg(image, quality=70):
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=quality)
    return Image.open(stream).convert("RGB")


def scanned(image, paper=(235, 225, 200), skew=1.5, shadow=0.0, noise=4):
    """The picture as a scanner or a phone gives it: tinted, skewed, soft and noisy."""
    turned = image.rotate(skew, Image.Resampling.BILINEAR, fillcolor="white")
    pixels = np.asarray(turned.filter(ImageFilter.GaussianBlur(0.6))) / 255
    light = np.linspace(1, 1 - shadow, image.width)[:, None]
    grain = np.random.default_rng(0).normal(0, noise, (image.height, image.width, 1))
    return Image.fromarray(
        ((0.15 + 0.85 * pixels) * paper * light + grain).clip(0, 255).astype("B")
    )


def terminal():
    image, draw = _canvas((900, 560), "#101418")
    write(draw, (6, 6, 700, 400), ink="#d0d0d0", leading=1.25)
    return image


def editor(ground="white", panel="#f0f0f0", ink="#222222"):
    image, draw = _canvas((1280, 720), ground)
    draw.rectangle((0, 0, 1280, 36), panel)
    draw.rectangle((0, 0, 200, 720), panel)
    write(draw, (10, 10, 500, 30), 13, ink)
    write(draw, (16, 60, 170, 400), 13, ink)
    write(draw, (240, 60, 900, 600), 14, ink)
    return image


def spreadsheet():
    image, draw = _canvas((1280, 720), "white")
    draw.rectangle((0, 0, 1280, 30), "#217346")
    draw.rectangle((0, 30, 1280, 100), "#f3f2f1")
    for y in range(100, 720, 21):
        draw.line((0, y, 1280, y), "#d4d4d4")
    for x in range(30, 1280, 90):
        draw.line((x, 100, x, 720), "#d4d4d4")
    for x in range(34, 600, 90):
        write(draw, (x, 103, x + 70, 500), 12, leading=1.75)
    return image


def chat():
    image, draw = _canvas((750, 1624), "white")
    draw.rectangle((0, 0, 750, 170), "#f6f6f6")
    write(draw, (280, 100, 480, 140), 32)
    for turn, y in enumerate(range(220, 1400, 190)):
        x, bubble, ink = (220, "#0b84fe", "white") if turn % 2 else (30, "#e9e9eb", "black")
        draw.rounded_rectangle((x, y, x + 500, y + 130), 34, bubble)
        write(draw, (x + 26, y + 20, x + 460, y + 110), 32, ink)
    return image


def web_page():
    image, draw = _canvas((1280, 800), "white")
    draw.rectangle((0, 0, 1280, 76), "#dee1e6")
    write(draw, (100, 46, 500, 66), 14)
    image.paste(real_photo((640, 427)), (60, 130))
    write(draw, (740, 130, 1200, 560), 16)
    write(draw, (60, 600, 1200, 760), 16)
    return image


def desktop():
    image = real_photo((1440, 900))
    image.paste(editor().crop((0, 0, 900, 560)), (260, 140))
    return image


def letter():
    image, draw = _canvas((827, 1169), "white")
    write(draw, (540, 80, 740, 170))
    write(draw, (90, 260, 740, 700))
    write(draw, (90, 760, 260, 810))
    return image


def form():
    image, draw = _canvas((850, 1100), "white")
    draw.rectangle((60, 130, 790, 160), "#dddddd")
    write(draw, (60, 60, 500, 100), 26)
    for y in range(160, 900, 60):
        draw.rectangle((60, y, 790, y + 60), outline="black")
        write(draw, (68, y + 8, 400, y + 30))
    return image


def receipt():
    image, draw = _canvas((420, 1100), "white")
    write(draw, (24, 60, 260, 1000), 20)
    write(draw, (330, 240, 400, 800), 20)
    return image


def sign():
    image, draw = _canvas((900, 700), "white")
    draw.rounded_rectangle((30, 30, 870, 670), 40, "#00603a")
    write(draw, (100, 110, 780, 620), 84, "white")
    return image


def logo():
    image, draw = _canvas((800, 800), "white")
    draw.ellipse((250, 120, 550, 420), "#d03020")
    write(draw, (180, 470, 640, 560), 70)
    write(draw, (200, 580, 620, 620), 24)
    return image


def product():
    image, draw = _canvas((900, 900), "white")
    draw.rounded_rectangle((300, 180, 600, 820), 50, "#d8c8a0")
    draw.rectangle((390, 80, 510, 180), "#303030")
    write(draw, (340, 400, 560, 600), 20)
    shading = 1 - 0.4 * np.linspace(-1, 1, 300)[:, None] ** 2
    bottle = np.asarray(image.crop((300, 230, 600, 770))) * shading
    image.paste(Image.fromarray(bottle.astype("B")), (300, 230))
    return image


def captioned_photo():
    image, draw = _canvas((800, 700), "white")
    image.paste(real_photo((760, 540)), (20, 20))
    write(draw, (20, 580, 780, 690), 18)
    return image


def bricks():
    image, draw = _canvas((900, 700), "#d8d0c0")
    for row, y in enumerate(range(0, 700, 14)):
        for x in range(-(row % 2) * 12, 900, 24):
            draw.rectangle((x, y, x + 19, y + 9), "#803020")
    return image


def blinds():
    image, draw = _canvas((900, 700), "#f0f0f0")
    for y in range(0, 700, 16):
        draw.rectangle((0, y, 900, y + 4), "#505050")
    return image


def keyboard():
    image, draw = _canvas((1000, 420), "#c8c8cc")
    for key in range(70):
        x, y = 12 + key % 14 * 70, 30 + key // 14 * 72
        draw.rounded_rectangle((x, y, x + 60, y + 60), 6, "#181818")
        draw.text((x + 22, y + 18), string.ascii_uppercase[key % 26], "white", font_size=20)
    return image


def dots():
    image, draw = _canvas((800, 1000), "white")
    for y in range(10, 1000, 24):
        for x in range(10, 800, 14):
            draw.ellipse((x, y, x + 7, y + 7), "black")
    return image
