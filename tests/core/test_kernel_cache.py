import re
import shutil
import subprocess
import sys
from pathlib import Path

import clustering

LIBRARY = Path(clustering.__file__).parent


def test_a_change_to_a_shared_kernel_reaches_its_cached_callers(tmp_path):
    package = tmp_path / "clustering"
    (package / "inner").mkdir(parents=True)
    shutil.copy(LIBRARY / "jit.py", package)
    head = "from clustering.jit import jit\n"
    sources = {
        "__init__": "",
        "inner/__init__": "",
        "inner/constant": "STEP = 1",
        "inner/shared": f"{head}from clustering.inner.constant import STEP\n@jit\ndef step(): return STEP",
        "caller": f"{head}from clustering.inner import shared\n@jit\ndef call(): return 10 * shared.step()",
    }
    for name, text in sources.items():
        (package / f"{name}.py").write_text(text)

    def answer():
        code = "from clustering.caller import call; print(call(), len(call.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path, text=True).split()

    assert [answer(), answer()] == [["10", "0"], ["10", "1"]]
    (package / "inner/constant.py").write_text("STEP = 2")
    assert answer() == ["20", "0"]


def test_the_library_imports_itself_only_as_the_stamp_expects():
    for source in LIBRARY.rglob("*.py"):
        assert not re.search(r"^(import clustering|from \.)", source.read_text(), re.MULTILINE), source
