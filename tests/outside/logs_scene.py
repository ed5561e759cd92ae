"""`record` around a real agent that plays a long script, where loopback is the only network.

Run inside `unshare --net`, in the agent's folder, as: DB TASK COMMAND…
"""

import os
import socket
import subprocess
import sys

import threeclocks

TTFT_S, TOKENS_PER_S = 1.5, 200

if __name__ == "__main__":
    db, task, *command = sys.argv[1:]
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    with threeclocks.simulate(ttft=TTFT_S, tokens_per_s=TOKENS_PER_S, tasks=task) as url:
        os.environ |= {"ANTHROPIC_BASE_URL": url, "OPENAI_BASE_URL": f"{url}/v1"}
        threeclocks.record(command, db=db)
