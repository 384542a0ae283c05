"""TF-IDF on 200,000 short texts by command, beside a scikit-learn script; and the window.

python benchmarks/classify_speed.py --data FOLDER
"""

import json
import random
import sys

from driver import Driver
from harness import (
    data_folder,
    lines_of,
    measured,
    print_header,
    print_row,
    scratch_library,
    seconds,
)

TEXTS = 200_000
PEER = """
import sys
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import ShuffleSplit
labels, texts = zip(*(line.split(" ", 1) for line in open(sys.argv[1], encoding="utf-8")))
words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
model = LogisticRegressionCV(Cs=[0.3, 1.5, 7, 30], cv=ShuffleSplit(1, test_size=5000))
model.fit(words.fit_transform(texts[5000:]), labels[5000:])
print(model.score(words.transform(texts[:5000]), labels[:5000]))
"""


def main() -> None:
    data, draw = data_folder(__doc__), random.Random(0)
    opinions = lines_of(data / "classification/sst2.train.txt")
    others = [line.split("\t")[0] for line in lines_of(data / "translation/deu.txt")]
    with scratch_library() as scratch:
        file, command = scratch / "texts.txt", [sys.executable, "-m", "seqstudio"]
        # Each is a random half of an opinion's words, and an unrelated sentence.
        halves = (
            (line[0], (w for w in line[2:].split() if draw.random() < 0.5))
            for line in draw.choices(opinions, k=TEXTS)
        )
        file.write_text(
            "".join(f"{y} {' '.join(words)} {draw.choice(others)}\n" for y, words in halves),
            "utf-8",
        )
        print_header("Command", "Time", "Peak memory", "Accuracy")
        own = [*command, "train", "classify", file, "--name", "big", "--set", "model=bag-linear"]
        took, peak, printed = measured(own)
        print_row(
            [f"Train on {TEXTS:,} texts", took, peak, f"{json.loads(printed)['accuracy']:.1%}"]
        )
        took, peak, printed = measured([sys.executable, "-c", PEER, file])
        print_row(["The same in scikit-learn", took, peak, f"{float(printed):.1%}"])
        print_row(
            [f"Label {TEXTS:,} texts", *measured([*command, "classify", "--file", file])[:2], ""]
        )
        print_row(["Label one", *measured([*command, "classify", "A fine film."])[:2], ""])

        driver = Driver()
        page = driver.window.show_panel("classify", "use")
        driver.until(lambda: page.info)
        print_header("In the window", "Time")
        for job, line in zip(
            ("The first text, with its words shaded", "Another"), opinions, strict=False
        ):
            page.text_tab.text.setPlainText(line)
            page.run()
            print_row([job, f"{driver.until(lambda: not page.explainer.busy):.2f} s"])
        reviews = [data / "classification/imdb-test.csv"]
        print_row(
            [
                "2,000 reviews",
                f"{seconds(lambda: (page.open_paths(reviews), driver.settle())):.2f} s",
            ]
        )
        driver.close()


if __name__ == "__main__":
    main()
