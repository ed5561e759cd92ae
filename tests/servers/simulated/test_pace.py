import json
import time

import httpx2

import threeclocks

TTFT_S = 0.3


def test_the_wait_for_the_first_token_begins_once_the_body_has_come():
    request = {"model": "m", "messages": [{"role": "user", "content": "Go."}]}
    sent_at = []

    def late_body():
        time.sleep(TTFT_S)
        sent_at.append(time.perf_counter())
        yield json.dumps(request).encode()

    with threeclocks.simulate(ttft=TTFT_S, tokens_per_s=100_000) as url:
        response = httpx2.post(f"{url}/v1/chat/completions", content=late_body(), trust_env=False)
        answered_at = time.perf_counter()
    assert response.status_code == 200
    assert answered_at - sent_at[0] >= TTFT_S
