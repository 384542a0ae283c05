"""The shipped models' scores on the data that their training held out, and their output.

Photo features are cached in the library, so a second run is much faster.

    python benchmarks/starters.py --data FOLDER
"""

from harness import data_folder, flickr8k, print_header, print_row

from seqstudio.core.jobs import Monitor
from seqstudio.models import store
from seqstudio.models.registry import get_task, open_model
from seqstudio.tasks.caption.settings import CaptionRequest
from seqstudio.tasks.generate.settings import GenerateRequest
from seqstudio.tasks.translate.settings import TranslateRequest
from seqstudio.training.evaluation import evaluate

GERMAN = (
    "Wo ist der Bahnhof?",
    "Meine Schwester hat zwei Katzen.",
    "Kannst du mir morgen beim Umzug helfen?",
    "Ich weiß nicht, warum er so spät gekommen ist.",
    "Die Regierung hat am Dienstag ein neues Gesetz zur Senkung der Strompreise beschlossen.",
)


def main() -> None:
    data, monitor = data_folder(__doc__), Monitor()
    translation = data / "translation"
    multi30k = [translation / f"multi30k/test2016.{side}" for side in ("de", "en")]
    news = [translation / f"newstest2019.{side}" for side in ("de", "en")]
    opinions = [
        f for kind in ("sst2.*", "imdb-*") for f in sorted(data.glob(f"classification/{kind}"))
    ]
    print_header("Model", "Data", "Scores", "Training")
    for name, title, paths, held_out in (
        ("shakespeare", "last 10%", [data / "text/tinyshakespeare.txt"], True),
        ("vgg16-flickr8k", "test list", flickr8k(data), True),
        ("tatoeba-de-en", "held-out pairs", [translation / "deu.txt"], True),
        ("tatoeba-de-en", "Multi30k test2016", multi30k, False),
        ("tatoeba-de-en", "NTREX news", news, False),
        ("sentiment", "test files", opinions, True),
    ):
        scores = evaluate(name, paths, {}, monitor, held_out).scores
        shown = (f"{k} {v:.3f}" if isinstance(v, float) else f"{k} {v}" for k, v in scores.items())
        training = store.find(name).card().training
        took = f"{training.seconds / 60:.0f} min, {training.epochs} epochs"
        print_row([name, title, ", ".join(shown), took])

    print_header("Photo", "`vgg16-flickr8k`", "`smolvlm`")
    request = CaptionRequest(photos=tuple(sorted((data / "captioning/samples").iterdir())))
    captioners = (
        open_model(name, get_task("caption"), monitor) for name in ("vgg16-flickr8k", "smolvlm")
    )
    for vgg, general in zip(*(each.predict(request, monitor) for each in captioners), strict=True):
        print_row([vgg.photo.stem, vgg.caption, general.caption])

    print_header("German", "English")
    translator = open_model("tatoeba-de-en", get_task("translate"), monitor)
    for text in GERMAN:
        print_row([text, translator.predict(TranslateRequest(text=text), monitor)])

    writer = open_model("shakespeare", get_task("generate"), monitor)
    print("\n" + writer.predict(GenerateRequest(seed="ROMEO:", length=300, random_seed=0), monitor))


if __name__ == "__main__":
    main()
