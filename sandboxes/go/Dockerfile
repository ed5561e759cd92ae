# threeclocks sets BASE to Debian bookworm, pulled or made from Debian's packages.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

# Go comes from the next Debian. Bookworm's is 1.19, which cannot fetch a module's own toolchain.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        bash ca-certificates git patch procps \
        gcc libc6-dev make python3 \
    && echo 'deb http://deb.debian.org/debian trixie main' > /etc/apt/sources.list.d/trixie.list \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends golang-1.24-go \
    && rm /etc/apt/sources.list.d/trixie.list \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 --shell /bin/bash agent \
    && install -d -m 777 /var/cache/go

# Root fills these while a task's image is built, and the agent then uses them.
ENV LANG=C.UTF-8 PATH=/usr/lib/go-1.24/bin:$PATH GOPATH=/var/cache/go/path GOCACHE=/var/cache/go/build
USER agent

# Otherwise every sandbox would compile the standard library before its first test.
RUN umask 0 && go build std
