# `docker compose up` trains what deploy/footfall.yaml says. See docs/service.md.
name: footfall

x-service: &service
  restart: unless-stopped
  depends_on:
    secrets: {condition: service_completed_successfully}
  logging:
    driver: local  # rotated, unlike the default

x-health: &health
  interval: 10s
  timeout: 5s
  start_period: 60s

x-node: &node
  <<: *service
  build: .
  init: true
  shm_size: 512mb
  entrypoint: [footfall, node, --port=6380, --token-file=/secrets/ray/secret]
  volumes:
    - ray-secret:/secrets/ray:ro
  healthcheck:
    <<: *health
    test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/6380"]

x-role: &role
  <<: *service
  build: .
  init: true
  shm_size: 512mb
  stop_grace_period: 2m
  # Roles start in any order. These orders are for stopping: the learner first, while it can still
  # get the actors' last steps, and the Ray head last.
  depends_on: [redis, ray-worker]
  working_dir: /config
  command:
    - footfall.yaml
    - --failures-file=/tmp/failures  # a role that only fails is left idle and unhealthy
    - --set=run_dir=/data/${RUN:-default}
    - --set=redis.name=${RUN:-default}
    - --set=redis.address=redis:6379
    - --set=redis.password_file=/secrets/redis/secret
    - --set=ray.address=ray-head:6380
    - --set=ray.token_file=/secrets/ray/secret
    - --set=service.host=0.0.0.0
    - --set=service.port=50051
    - --set=service.metrics_port=9100
    - --set=service.token_file=/secrets/grpc/secret
  healthcheck:
    <<: *health
    test:
      - CMD
      - python
      - -Pc
      - |
        import grpc
        from grpc_health.v1 import health_pb2 as health, health_pb2_grpc as stubs
        stub = stubs.HealthStub(grpc.insecure_channel("127.0.0.1:50051"))
        assert stub.Check(health.HealthCheckRequest(), timeout=3).status == 1

services:
  secrets:
    build: .
    network_mode: none
    entrypoint:
      - sh
      - -ec
      - |
        for folder in /secrets/*; do
          [ -s "$$folder/secret" ] ||
            python -c 'import secrets; print(secrets.token_hex(32))' >"$$folder/secret"
        done
    volumes:
      - grafana-secret:/secrets/grafana
      - grpc-secret:/secrets/grpc
      - ray-secret:/secrets/ray
      - redis-secret:/secrets/redis

  # Nothing in it needs to outlive it: actors send again what the learner has not stored.
  redis:
    <<: *service
    image: redis:7.2.7-bookworm
    user: redis
    entrypoint:
      - sh
      - -ec
      - |
        password=$$(cat /secrets/redis/secret)
        exec redis-server --save '' --requirepass "$$password"
    tmpfs: [/data]
    volumes:
      - redis-secret:/secrets/redis:ro
    healthcheck:
      <<: *health
      test: [CMD, sh, -c, "REDISCLI_AUTH=$$(cat /secrets/redis/secret) redis-cli ping | grep PONG"]

  ray-head:
    <<: *node
    command: [--host=ray-head, --cpus=0]

  # Each has room for WORKER_CPUS actors. For more: docker compose up --scale ray-worker=3
  ray-worker:
    <<: *node
    command: ["--join=ray-head:6380", "--cpus=${WORKER_CPUS:-4}"]
    depends_on: [ray-head]

  learner:
    <<: *role
    hostname: learner
    entrypoint: [footfall, serve, learner]
    depends_on: [actors, evaluator]
    ports: ["127.0.0.1:50051:50051"]
    volumes:
      - ./deploy:/config:ro  # the directory, because editors replace the file
      - run:/data
      - grpc-secret:/secrets/grpc:ro
      - redis-secret:/secrets/redis:ro

  actors:
    <<: *role
    hostname: actors
    entrypoint: [footfall, serve, actors]
    volumes:
      - ./deploy:/config:ro
      - grpc-secret:/secrets/grpc:ro
      - ray-secret:/secrets/ray:ro
      - redis-secret:/secrets/redis:ro

  evaluator:
    <<: *role
    hostname: evaluator
    entrypoint: [footfall, serve, evaluator]
    volumes:
      - ./deploy:/config:ro
      - zoo:/data
      - grpc-secret:/secrets/grpc:ro
      - ray-secret:/secrets/ray:ro
      - redis-secret:/secrets/redis:ro

  prometheus:
    <<: *service
    image: prom/prometheus:v2.53.4
    entrypoint:
      - prometheus
      - --config.file=/monitoring/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --storage.tsdb.retention.size=2GB
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./services/monitoring:/monitoring:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *health
      test: [CMD, promtool, query, instant, "http://127.0.0.1:9090", up]

  grafana:
    <<: *service
    image: grafana/grafana:11.6.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana/secret
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/footfall.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    volumes:
      - ./services/monitoring/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./services/monitoring/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
      - grafana-secret:/secrets/grafana:ro
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  run:
  zoo:
  prometheus:
  grafana:
  grafana-secret:
  grpc-secret:
  ray-secret:
  redis-secret:
