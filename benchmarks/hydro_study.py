"""Time the 18-model study of Ontario's six large plants: one command, from an Excel file.

python benchmarks/hydro_study.py DATA_FOLDER
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from plancast.tables import read_table, write_table

PLANTS = ["BECK-II", "RH SAUNDERS", "DESJOACHIMS", "BECK-I", "HOLDEN", "CHATSFALLS"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    output = read_table(parser.parse_args().folder / "hydro_ontario" / "output_mw.csv", time="time")
    with tempfile.TemporaryDirectory() as folder:
        write_table(output, workbook := Path(folder) / "ontario.xlsx")
        command = [Path(sys.executable).with_name("plancast"), "study", workbook]
        start = time.monotonic()
        result = subprocess.check_output([*command, "--time", "time", "--series", ",".join(PLANTS)])
    seconds, usage = time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN)

    scores = pl.read_csv(result)
    means = scores.group_by("forecast", "imputation", maintain_order=True).agg(
        pl.col("mape", "wape", "mase", "naive_mase", "seasonal_naive_mase").mean().round(3)
    )
    print(means.write_csv())
    print(
        f"{len(scores) // 2} models in {seconds:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} CPU s"
    )


if __name__ == "__main__":
    main()
