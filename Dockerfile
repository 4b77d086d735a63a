# Two images: `tasks` runs a stage, and `airflow` schedules them. Every version comes from requirements.lock.
FROM python:3.11.13-slim-bookworm AS base

# The user who owns the contracts and the extracts on the host. `make up` sets these.
ARG PRIVGEO_UID=50000
ARG PRIVGEO_GID=50000
# Mounts keep their paths, so any user must be able to pass through /root and the home to reach one.
RUN groupadd --non-unique --gid "$PRIVGEO_GID" privgeo \
    && useradd --non-unique --no-log-init --create-home --uid "$PRIVGEO_UID" --gid "$PRIVGEO_GID" privgeo \
    && install -d -m 700 -o privgeo -g privgeo /var/lib/airflow \
    && chmod 711 /root \
    && install -d -m 711 -o privgeo -g privgeo /var/lib/privgeo \
        /var/lib/privgeo/releases /var/lib/privgeo/snapshots /var/lib/privgeo/work \
    && find / -xdev -type f -perm /6000 -exec chmod ug-s {} +

ENV PRIVGEO_HOME=/var/lib/privgeo PROJ_NETWORK=OFF PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
# OpenBLAS, NumPy and the C library each pick routines by processor, and those round differently. These are the
# ones for x86-64-v2, the least that NumPy runs on, so every x86-64 host releases the same rows.
ENV OPENBLAS_CORETYPE=Nehalem OPENBLAS_NUM_THREADS=1 NPY_ENABLE_CPU_FEATURES=X86_V2 \
    GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX,-AVX2,-FMA,-FMA4
WORKDIR /opt/privgeo
COPY pyproject.toml requirements.lock README.md ./
COPY examples examples
COPY privgeo_tasks privgeo_tasks
RUN chmod -R a+rX .
RUN pip install --constraint requirements.lock .
# PROJ's database comes inside pyproj's wheel.
RUN python -c "import pyproj; pyproj.Transformer.from_crs(4326, 32610); assert not pyproj.network.is_network_enabled()"


FROM base AS tasks

# The CPU build of torch: PyPI's brings gigabytes of CUDA, and Opacus's accountant uses none of it.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --constraint requirements.lock --no-deps --index-url "$TORCH_INDEX" torch
RUN pip install --constraint requirements.lock ".[dask,opacus]"
ENV PRIVGEO_OPACUS=1
USER privgeo
CMD ["privgeo", "--help"]


FROM base AS airflow

RUN pip install --constraint requirements.lock ".[airflow]"
COPY dags dags
COPY plugins plugins
COPY deploy deploy
RUN chmod -R a+rX dags plugins deploy
ENV AIRFLOW_HOME=/var/lib/airflow \
    AIRFLOW_CONFIG=/opt/privgeo/deploy/airflow.cfg \
    AIRFLOW__CORE__DAGS_FOLDER=/opt/privgeo/dags \
    AIRFLOW__CORE__PLUGINS_FOLDER=/opt/privgeo/plugins
USER privgeo
CMD ["airflow", "--help"]
