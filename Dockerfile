FROM rust:1.95-slim-bookworm AS build
WORKDIR /build
COPY Cargo.toml Cargo.lock askama.toml ./
COPY src src
COPY benches benches
RUN cargo build --profile dist --locked

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /build/target/dist/headroom /usr/local/bin/headroom
USER 65532:65532
ENV HEADROOM_LISTEN=0.0.0.0:8642
EXPOSE 8642
ENTRYPOINT ["headroom"]
CMD ["serve"]
