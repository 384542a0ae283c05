"""The window's memory with both captioners loaded, over a batch of 200 photos and one of 2,000.

python benchmarks/caption_memory.py --data FOLDER

The batches use VGG alone, since SmolVLM would take an hour. The gallery is scrolled as they fill.
"""

import psutil
from driver import Driver
from harness import data_folder, print_header, print_row, scratch_library


def main() -> None:
    data, driver, process = data_folder(__doc__), Driver(), psutil.Process()
    photos = sorted((data / "captioning/images").iterdir())
    page = driver.window.show_panel("caption", "use")
    print_header("Photos", "Captions", "Peak memory")
    for general, batch in ((True, photos[:10]), (False, photos[10:210]), (False, photos[210:2210])):
        page.choices.general.setChecked(general)
        driver.settle()
        peak = 0
        page.open_paths(batch)
        while page.runner.busy:
            driver.pause(0.5)
            done = sum(bool(entry.captions) for entry in page.photo_list.entries)
            page.gallery.list.setCurrentIndex(page.gallery.model.index(max(0, done - 1)))
            peak = max(peak, process.memory_info().rss)
        print_row([len(batch), "Both" if general else "VGG", f"{peak / 1e9:.2f} GB"])
    driver.close()


if __name__ == "__main__":
    with scratch_library():
        main()
