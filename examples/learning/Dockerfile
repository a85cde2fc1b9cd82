# From the root of the repository: docker build -f examples/learning/Dockerfile -t localhost/p4fleet-learning:0.1.0 .
ARG BASE_IMAGE=docker.io/library/debian:12-slim

FROM ${BASE_IMAGE}
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates python3-venv && rm -rf /var/lib/apt/lists
COPY . /source
RUN python3 -m venv /opt/p4fleet \
    && /opt/p4fleet/bin/pip install --no-cache-dir --constraint /source/requirements.txt /source
COPY examples/learning/controller.py /
ENV PATH=/opt/p4fleet/bin:/usr/bin:/bin
USER 65532:65532
