# docker compose -f docker/compose.yaml up --build
name: fsops

x-part: &part
  build: {context: .., dockerfile: docker/Dockerfile}
  entrypoint: [/usr/bin/dumb-init, --, /opt/fsops/docker/start]
  environment:
    STACK_DIR: /opt/airflow/stack
    LISTEN: 0.0.0.0 # within the container: only loopback is published
    AIRFLOW_HOST: api-server
    AIRFLOW_PORT: ${AIRFLOW_PORT:-8080}
    MLFLOW_HOST: mlflow
    MLFLOW_PORT: ${MLFLOW_PORT:-5000}
    POSTGRES_ADDRESS: postgres:5432
  volumes: [stack:/opt/airflow/stack]

x-server: &server
  <<: *part
  restart: unless-stopped
  depends_on:
    init: {condition: service_completed_successfully}

x-health: &health
  interval: 15s
  timeout: 30s
  retries: 5
  start_period: 90s

services:
  secrets:
    <<: *part
    command: [secrets]

  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD_FILE: /stack/secrets/postgres
    volumes: [postgres:/var/lib/postgresql/data, stack:/stack:ro]
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      # By TCP, because the server that sets the database up answers only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]

  init:
    <<: *part
    command: [init]
    depends_on:
      postgres: {condition: service_healthy}

  mlflow:
    <<: *server
    command: [mlflow]
    ports: ["127.0.0.1:${MLFLOW_PORT:-5000}:${MLFLOW_PORT:-5000}"]
    healthcheck:
      <<: *health
      # Not /health, which answers even to a host name that MLflow refuses everywhere else.
      test: [CMD, curl, --fail, "http://mlflow:${MLFLOW_PORT:-5000}/api/2.0/mlflow/experiments/get?experiment_id=0"]

  api-server:
    <<: *server
    command: [api-server]
    ports: ["127.0.0.1:${AIRFLOW_PORT:-8080}:${AIRFLOW_PORT:-8080}"]
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, "http://127.0.0.1:${AIRFLOW_PORT:-8080}/api/v2/monitor/health"]

  scheduler:
    <<: *server
    command: [scheduler]
    depends_on:
      api-server: {condition: service_healthy}
      mlflow: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, /opt/fsops/docker/start, airflow, jobs, check, --job-type, SchedulerJob, --local]

  dag-processor:
    <<: *server
    command: [dag-processor]
    healthcheck:
      <<: *health
      test: [CMD, /opt/fsops/docker/start, airflow, jobs, check, --job-type, DagProcessorJob, --local]

  triggerer:
    <<: *server
    command: [triggerer]
    healthcheck:
      <<: *health
      test: [CMD, /opt/fsops/docker/start, airflow, jobs, check, --job-type, TriggererJob, --local]

volumes:
  stack:
  postgres:
