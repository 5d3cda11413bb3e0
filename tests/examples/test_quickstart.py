import re
import shutil
import subprocess
import sys

from support.tools import ROOT


def test_it_runs_from_anywhere_and_leaves_the_users_home_alone(tmp_path, home):
    script = shutil.copy(ROOT / "examples" / "quickstart.py", tmp_path)
    output = subprocess.check_output([sys.executable, script], cwd=tmp_path, text=True)
    prepared, window, lost, original, record = re.split(r"\n\n(?=\d\. )", output)

    before, after = re.search(r"(\d+) tokens became (\d+)", prepared.replace(",", "")).groups()
    assert int(after) <= 2000 < 10_000 < int(before)
    assert "[... " in window
    assert "read_docs: " in lost
    assert "".join(original.splitlines()[1:]).strip()
    assert f"tokens_before: {before}\n" in record
    assert not home.exists()
