# An always-on member. From the repository's root: docker build --file scripts/container/Dockerfile .
FROM debian:trixie-slim AS base
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git python3-venv tini \
    && rm -rf /var/lib/apt/lists/*

FROM base AS build
COPY . /source
RUN python3 -m venv /opt/echo-node \
    && /opt/echo-node/bin/pip install --no-cache-dir \
        --constraint /source/scripts/requirements/run.txt /source

FROM base
COPY --from=build /opt/echo-node /opt/echo-node
COPY scripts/container/start /usr/local/bin/start
RUN useradd --uid 7437 --create-home --home-dir /data echo-node
ENV PATH=/opt/echo-node/bin:$PATH ECHO_NODE_HOME=/data/home HF_HOME=/data/model
USER 7437
WORKDIR /data
VOLUME /data
EXPOSE 7437
HEALTHCHECK --interval=1m --start-period=3m CMD ["echo-node", "status"]
ENTRYPOINT ["tini", "--"]
CMD ["start"]
