# The image of a head or a worker. From the repository's root:
#
#   docker build -f cluster/launch/Dockerfile -t toprung .
#
# torch's Linux wheels bring their own CUDA libraries; the host supplies the driver.
FROM python:3.11-slim

# KubeRay's health probes call wget.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*

WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY analysis analysis
COPY cluster cluster
COPY sweeps sweeps
COPY trainables trainables
# The empty bootstrap file keeps a head from asking cloud metadata services where it is.
RUN pip install --no-cache-dir . \
    && install -m 755 cluster/launch/node.sh /usr/local/bin/toprung-node \
    && useradd --create-home --uid 1000 ray \
    && echo '{}' >/home/ray/ray_bootstrap_config.yaml \
    && install -d -o ray -g ray /runs

USER 1000
WORKDIR /home/ray
ENV TOPRUNG_RUNS=/runs RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
CMD ["toprung-node", "head"]
