set -e
python3 - <<'END'
import re
from pathlib import Path

TO_SECONDS = {
    "broker": "({}) / 1_000",
    "kernel": "({}) / 1_000_000",
    "scheduler": "({}) * 60",
    "mainframe": "({}) / 100",
    "wall": "{}",
}
for path in Path("pipeline/stages").glob("[a-z]*.py"):
    text = path.read_text()
    seconds = TO_SECONDS[re.search(r"_now = clocks\.(\w+)", text)[1]].format("_now() - began")
    text = text.replace("_now() - began", seconds)
    path.write_text(text.replace("telemetry.timing(", "telemetry.record_seconds("))
path = Path("pipeline/telemetry.py")
path.write_text(re.sub(r"def timing.*?\n\n\n", "", path.read_text(), flags=re.S))
END
