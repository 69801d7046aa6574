"""Time each feature through each interface, beside a peer, on one thread.

    pip install -r benchmarks/requirements-wide.txt
    python benchmarks/wide [PATTERN]

PATTERN picks rows by a regular expression. A ratio above 1 means that plancast is faster.
"""

import os
import sys

for library in ("PLANCAST", "OMP_NUM", "OPENBLAS_NUM", "POLARS_MAX", "RAYON_NUM"):
    os.environ[f"{library}_THREADS"] = "1"

if __name__ == "__main__":
    import commands  # noqa: F401
    import files  # noqa: F401
    import models  # noqa: F401
    import series  # noqa: F401
    import solving  # noqa: F401
    from racing import run_all

    run_all(*sys.argv[1:])
