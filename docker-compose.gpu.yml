# The learner on an NVIDIA GPU:
#   docker compose -f docker-compose.yml -f docker-compose.gpu.yml up --build
services:
  learner:
    build:
      context: .
      args:
        TORCH_INDEX: https://pypi.org/simple
    entrypoint: [footfall, serve, learner, --set=learner.device=cuda]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
