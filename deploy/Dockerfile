# One image for every role: Prefect's server and worker, and Dask's scheduler and workers.
# From the repository's root: docker build -f deploy/Dockerfile -t covey .
FROM python:3.12-slim

ENV NUMBA_CACHE_DIR=/home/covey/kernels \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=/home/covey/ui

COPY . /opt/covey
RUN pip install --no-cache-dir --constraint /opt/covey/requirements.lock \
        "/opt/covey[query,delta,iceberg,postgres,sqlite,text]" \
    && useradd --create-home --uid 10001 covey

USER 10001
WORKDIR /home/covey
# Kernels are compiled for the building machine's CPU. Another CPU model compiles its own on first use.
RUN python /opt/covey/deploy/compile_kernels.py

CMD ["covey", "--help"]
