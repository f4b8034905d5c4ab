FROM python:3.11.13-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY models models
COPY service service
RUN python -m venv /opt/oddflow \
    && /opt/oddflow/bin/pip install --no-cache-dir --constraint constraints.txt ".[nats,pcap,postgres]"

FROM python:3.11.13-slim-bookworm
# nfdump reads nfcapd's files. Debian keeps only a package's latest version, so it cannot be pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends nfdump \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/oddflow /opt/oddflow
ENV PATH=/opt/oddflow/bin:$PATH \
    ODDFLOW_HOST=0.0.0.0 \
    XDG_STATE_HOME=/var/lib \
    XDG_CACHE_HOME=/var/cache \
    NUMBA_CACHE_DIR=/var/cache/oddflow \
    MPLCONFIGDIR=/tmp/matplotlib
# A cluster mounts its shared volume on oddflow-events, and a new volume takes that folder's owner.
# The folder of a site file is mounted on /etc/oddflow.
RUN useradd --uid 10001 --no-create-home oddflow \
    && install -d -o oddflow -g oddflow -m 700 /var/lib/oddflow /var/lib/oddflow-events \
    && install -d -o oddflow -g oddflow /var/cache/oddflow \
    && install -d /etc/oddflow
USER 10001
# Compiled for this processor; on another kind, the first start compiles again.
RUN oddflow compile
VOLUME /var/lib/oddflow
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=3s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["oddflow"]
CMD ["serve"]
