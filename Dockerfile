# OpenSim, which the image holds by default, has no build for a later Python.
FROM python:3.13.16-slim-trixie

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PYTHONUNBUFFERED=1

# The CPU build of torch. docker-compose.gpu.yml names an index that has the CUDA build.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --index-url "$TORCH_INDEX" torch==2.16.0

# For videos, which MuJoCo draws in software.
RUN apt-get update && apt-get install -y --no-install-recommends libegl1 libgl1-mesa-dri \
    && rm -r /var/lib/apt/lists

WORKDIR /src
COPY pyproject.toml README.md ./
COPY footfall footfall
COPY actors actors
COPY evaluator evaluator
COPY learner learner
COPY services services
ARG EXTRAS=opensim
RUN pip install ".[$EXTRAS]"

# A new named volume takes its owner from the directory that it is mounted on.
RUN useradd --uid 1000 --create-home footfall \
    && install -d -o footfall /data /secrets/grafana /secrets/grpc /secrets/ray /secrets/redis
USER 1000
WORKDIR /data
ENTRYPOINT ["footfall"]
