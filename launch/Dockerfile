# From the checkout:  docker build -f launch/Dockerfile -t mtqe .
FROM python:3.11-slim
# Triton needs a C compiler at run time, for torch.compile.
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev && rm -rf /var/lib/apt/lists/*
WORKDIR /opt/mtqe
COPY constraints.txt .
RUN pip install --no-cache-dir --constraint constraints.txt torch
COPY pyproject.toml README.md LICENSE ./
COPY configs configs
COPY src src
RUN DS_BUILD_OPS=0 pip install --no-cache-dir --constraint constraints.txt '.[all]'
COPY pretrain/train.py pretrain/
COPY finetune/train.py finetune/
ENTRYPOINT ["mtqe"]
