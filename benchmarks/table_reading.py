"""Time and memory of reading large tables, beside pandas and, if given, another checkout.

python benchmarks/table_reading.py [--against FOLDER]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_header, print_row

ROWS = 10**6
# It prints the seconds, the peak memory, and the memory before the file was opened.
PROGRAM = """
import json, sys, time
from pathlib import Path
{imports}
def peak():
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])
path, before, began = Path(sys.argv[1]), peak(), time.perf_counter()
{call}
print(json.dumps([time.perf_counter() - began, peak(), before]))
"""
OURS = PROGRAM.format(
    imports="from seqstudio.core.jobs import Monitor\n"
    "from seqstudio.data.tables.reader import read_table, TableReading",
    call="read_table(path, TableReading(), Monitor())",
)
PANDAS = PROGRAM.format(
    imports="import pandas",
    call="pandas.read_csv(path, parse_dates=['time'], **json.loads(sys.argv[2]))",
)
GERMAN = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M"}


def tables() -> dict[str, tuple[pd.DataFrame, dict[str, str]]]:
    random, times = np.random.default_rng(0), pd.date_range("2010", periods=ROWS, freq="5min")
    one = pd.DataFrame({"time": times, "value": random.normal(100, 9, ROWS).round(3)})
    wide = one.assign(**{f"sensor {i}": random.normal(100, 9, ROWS).round(3) for i in range(12)})
    days, shops = pd.date_range("2020", periods=1000), [f"Shop {i}" for i in range(ROWS // 1000)]
    panel = pd.DataFrame({"time": days.repeat(len(shops)), "shop": np.tile(shops, len(days))})
    orders = {
        "Order ID": np.arange(ROWS) + 10**6,
        "time": times[0] + pd.to_timedelta(np.sort(random.integers(0, 10**8, ROWS)), "s"),
        "Product": random.choice(shops, ROWS),
        "Amount": random.lognormal(3, 1, ROWS).round(2),
    }
    return {
        "One series": (one, {}),
        "The same, saved in German": (one, GERMAN),
        "13 series": (wide, {}),
        "1,000 shops": (panel.assign(sales=random.poisson(40, ROWS)), {}),
        "Orders": (pd.DataFrame(orders), {}),
    }


def measure(program: str, folder: Path, *arguments: object) -> tuple[float, float, float]:
    """The quickest of three runs."""
    line = [sys.executable, "-c", program, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(folder)}
    runs = (subprocess.check_output(line, cwd=folder, env=environment) for _ in range(3))
    return min(tuple(json.loads(run)) for run in runs)


def main(scratch: Path, other: Path | None) -> None:
    folders = {"Reading": Path(__file__).parent.parent} | ({other.name: other} if other else {})
    print_header("A million rows", "File", *folders, "pandas, told the format")
    for name, (frame, layout) in tables().items():
        frame.to_csv(file := scratch / "table.csv", index=False, **layout)
        size = file.stat().st_size
        results = [measure(OURS, folder, file) for folder in folders.values()]
        results.append(measure(PANDAS, scratch, file, json.dumps(layout)))
        cells = (
            f"{took:.2f} s, {(peak - before) / size:.1f}× ({peak / 1e6:,.0f} MB in all)"
            for took, peak, before in results
        )
        print_row([name, f"{size / 1e6:.0f} MB", *cells])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path)
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), parser.parse_args().against)
