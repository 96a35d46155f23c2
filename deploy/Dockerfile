# UNTESTED: no container engine has built or run this file.
# From the repository's root:  docker build -f deploy/Dockerfile -t piton .
FROM rust:1.95-trixie AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
RUN cargo build --release --locked

FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home piton
COPY --from=build /source/target/release/piton /usr/local/bin/piton
USER 10001
WORKDIR /home/piton
ENTRYPOINT ["piton"]
