# threeclocks sets BASE to Debian bookworm, pulled or made from Debian's packages.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

# Python 3.13 comes from the next Debian, for projects that need more than bookworm's 3.11.
RUN echo 'deb http://deb.debian.org/debian trixie main' > /etc/apt/sources.list.d/trixie.list \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        bash ca-certificates git patch procps \
        python3 python-is-python3 python3-venv \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 --shell /bin/bash agent \
    && python3 -m venv /opt/venv

ENV LANG=C.UTF-8 PATH=/opt/venv/bin:$PATH
USER agent
