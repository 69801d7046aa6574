import shutil
import subprocess
import sys
from pathlib import Path

from plancast.solve import jit

KERNEL = """
from solve.jit import kernel
from solve.inner import answer

@kernel
def ask():
    return answer()
"""
SUBROUTINE = """
from solve.jit import subroutine

@subroutine
def answer():
    return {}
"""
ASK = "from solve.outer import ask; print(ask(), len(ask.stats.cache_hits))"


def test_a_kernel_is_kept_until_a_subroutine_in_another_file_changes(tmp_path):
    (package := tmp_path / "solve").mkdir()
    shutil.copy(Path(jit.__file__), package)
    (package / "outer.py").write_text(KERNEL)

    def answer_and_hits(number):
        (package / "inner.py").write_text(SUBROUTINE.format(number))
        return subprocess.check_output([sys.executable, "-c", ASK], cwd=tmp_path, text=True).split()

    assert [answer_and_hits(n) for n in (1, 1, 20)] == [["1", "0"], ["1", "1"], ["20", "0"]]
