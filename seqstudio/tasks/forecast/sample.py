"""An example table: Box and Jenkins's airline passengers, which come with statsforecast."""

from pathlib import Path

from statsforecast.utils import AirPassengersDF

from seqstudio.core.paths import write_text
from seqstudio.data.export import to_csv


def write_sample(folder: Path) -> list[Path]:
    rows = zip(AirPassengersDF["ds"].dt.strftime("%Y-%m"), AirPassengersDF["y"], strict=True)
    file = folder / "airline-passengers.csv"
    write_text(file, to_csv([("Month", "Passengers"), *rows]))
    return [file]
