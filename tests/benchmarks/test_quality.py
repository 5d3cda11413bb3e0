import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from support import chat
from support.sessions import save_json

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "quality.py"


def test_the_benchmark_scores_us_beside_a_peer_and_draws_both(tmp_path):
    steps = [m for n in range(12) for m in chat.step("scale", chat.lines(f"b{n}"))]
    save_json(tmp_path / "runs" / "api" / "run.json", [chat.user("Weigh"), *steps])
    flags = "runs --peers halving --room 0.25 --figures rows.json --chart chart.svg"
    subprocess.run([sys.executable, SCRIPT, *flags.split()], cwd=tmp_path, check=True)
    rows = json.loads((tmp_path / "rows.json").read_text())["share 0.25"]
    assert rows["halving"]["api"]["forgot %"] > 0
    assert [rows[name]["all"]["over"] for name in ("halving", "windowkeeper")] == [0, 0]
    labels = {element.text for element in ElementTree.parse(tmp_path / "chart.svg").iter()}
    assert {"halving", "windowkeeper", "share 0.25"} <= labels
