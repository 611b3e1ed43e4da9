# The fleet console. Build it from the repository's root:
#   docker build -f deploy/Dockerfile -t livepool-console .
FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN CARGO_PROFILE_RELEASE_DEBUG=0 cargo build --release --locked -p livepool-console && mkdir /data

# This image has glibc and the root certificates, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/release/livepool-console /usr/local/bin/
# Without --database, the SQLite file is made here.
COPY --from=build --chown=65532:65532 /data /data
WORKDIR /data
VOLUME /data
USER 65532:65532
EXPOSE 9899
ENTRYPOINT ["/usr/local/bin/livepool-console"]
CMD ["serve", "--listen", "0.0.0.0:9899", "--log-format", "json"]
