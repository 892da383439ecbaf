FROM python:3.11-slim AS build
# Set this to the index of PyTorch's CPU wheels to save several gigabytes.
ARG PIP_EXTRA_INDEX_URL
ARG FAISS=faiss-cpu
# Set this to plots,ray for shards.
ARG EXTRAS=plots
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/enfold/bin:$PATH
COPY . /source
RUN python -m venv /opt/enfold && pip install --constraint /source/constraints.txt "/source[$EXTRAS]"
# The two FAISS packages overwrite each other's files, so only one may be there.
RUN [ "$FAISS" = faiss-cpu ] || { pip uninstall --yes faiss-cpu \
    && pip install --constraint /source/constraints.txt "$FAISS"; }
# For this processor. On another kind they are compiled again, into NUMBA_CACHE_DIR.
RUN enfold compile

FROM python:3.11-slim
# Triton compiles its launcher with the system's compiler.
ARG FAISS=faiss-cpu
RUN [ "$FAISS" = faiss-cpu ] || { apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev; }
RUN useradd --uid 10001 --home-dir /data --create-home enfold
COPY --from=build /opt/enfold /opt/enfold
ENV PATH=/opt/enfold/bin:$PATH ENFOLD_DATA=/data/enfold NUMBA_CACHE_DIR=/data/.cache/numba
# KubeRay may start Ray in a login shell, which resets PATH.
RUN [ ! -e /opt/enfold/bin/ray ] || ln -s /opt/enfold/bin/ray /usr/local/bin/ray
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=5m \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["enfold"]
CMD ["serve", "--host", "0.0.0.0"]
