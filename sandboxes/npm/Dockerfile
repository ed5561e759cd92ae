# threeclocks sets BASE to Debian bookworm, pulled or made from Debian's packages.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

# Node 20 comes from the next Debian. Jest and Mocha are for projects that install nothing.
RUN echo 'deb http://deb.debian.org/debian trixie main' > /etc/apt/sources.list.d/trixie.list \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        bash ca-certificates git patch procps \
        nodejs npm jest mocha python3 \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 --shell /bin/bash agent

ENV LANG=C.UTF-8
USER agent
