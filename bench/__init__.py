"""Speed and accuracy targets. Run one as `python -m bench.NAME`, on a quiet machine."""

import os

for _name in list(os.environ):
    if _name.startswith(("ANTHROPIC_", "OPENAI_", "CLAUDE", "CODEX")):
        del os.environ[_name]
