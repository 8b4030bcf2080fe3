# The Debian release is named because it fixes Postgres's major version, which a data folder keeps.
ARG BASE=python:3.12-slim-bookworm

FROM ${BASE} AS build
COPY . /source
RUN python -m venv /opt/backburn && /opt/backburn/bin/pip install --no-cache-dir --only-binary :all: /source

FROM ${BASE}
# For the private Postgres. Debian would also make a cluster of its own, which nothing here uses.
RUN apt-get update \
    && apt-get install -y --no-install-recommends postgresql-common \
    && echo "create_main_cluster = false" >> /etc/postgresql-common/createcluster.conf \
    && apt-get install -y --no-install-recommends postgresql-15 \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group --create-home backburn \
    && install -d -o backburn -g backburn -m 700 /data
COPY --from=build /opt/backburn /opt/backburn

ENV PATH=/opt/backburn/bin:$PATH BACKBURN_DATA=/data
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8470
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8470); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["backburn"]
CMD ["serve", "--host", "0.0.0.0"]
