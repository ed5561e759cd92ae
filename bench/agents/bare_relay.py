"""The least that a proxy on our HTTP server can do: pass a request on, and its reply back.

python -m bench.agents.bare_relay UPSTREAM    It prints its port.
"""

import socket
import sys

from aiohttp import ClientSession, web


async def application(upstream):
    session = ClientSession(upstream)

    async def relay(request):
        async with session.post(request.path, data=await request.read()) as reply:
            response = web.StreamResponse(headers={"content-type": reply.content_type})
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                await response.write(chunk)
        return response

    app = web.Application()
    app.router.add_post("/{path:.*}", relay)
    app.on_cleanup.append(lambda _: session.close())
    return app


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    web.run_app(application(sys.argv[1]), sock=listener, print=None)
