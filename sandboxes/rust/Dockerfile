# threeclocks sets BASE to Debian bookworm, pulled or made from Debian's packages.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

# Debian keeps the -web packages current, to build its browsers. They come from the next Debian,
# since bookworm's Cargo does not match its libgit2, and cannot fetch a git dependency.
RUN echo 'deb http://deb.debian.org/debian trixie main' > /etc/apt/sources.list.d/trixie.list \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        bash ca-certificates git patch procps \
        cargo-web rustc-web gcc libc6-dev make pkg-config python3 \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 --shell /bin/bash agent \
    && install -d -m 777 /var/cache/cargo

# Root fills these while a task's image is built, and the agent then uses them.
ENV LANG=C.UTF-8 CARGO_HOME=/var/cache/cargo/home CARGO_TARGET_DIR=/var/cache/cargo/target
USER agent
