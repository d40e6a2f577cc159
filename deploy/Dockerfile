# Build it from the repository's root: docker build -f deploy/Dockerfile -t istok .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS system
# git and ssh fetch repositories; the others read scanned pages and .doc files.
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        antiword ca-certificates git openssh-client python3 tesseract-ocr tesseract-ocr-eng tesseract-ocr-rus \
    && rm -rf /var/lib/apt/lists/*

FROM system AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv \
    && python3 -m venv /opt/uv \
    && /opt/uv/bin/pip install uv
COPY . /src
# uv, unlike pip, keeps to the date in pyproject.toml, and so to the versions that were tested.
RUN UV_PROJECT_ENVIRONMENT=/opt/istok /opt/uv/bin/uv sync \
    --project /src --python /usr/bin/python3 --no-dev --no-editable --no-cache

FROM system
COPY --from=build /opt/istok /opt/istok
RUN useradd --uid 10001 --create-home --home-dir /var/lib/istok istok
ENV PATH=/opt/istok/bin:$PATH
USER istok
# The base, the git mirrors and the downloaded encoders all lie below this home.
WORKDIR /var/lib/istok
VOLUME /var/lib/istok
EXPOSE 8080
# The first start downloads the encoders before the service listens.
HEALTHCHECK --start-period=15m CMD ["python", "-c", \
    "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8080/healthz')"]
CMD ["istok", "serve", "--host", "0.0.0.0", "--port", "8080", "--sync-every", "15m"]
