# `make up` writes .env and starts this. docs/operations.md explains it.
name: privgeo

x-build: &build
  context: .
  args:
    PRIVGEO_UID: ${PRIVGEO_UID:?run make up}
    PRIVGEO_GID: ${PRIVGEO_GID:?run make up}

x-confined: &confined
  pull_policy: never
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-airflow: &airflow
  <<: *confined
  image: privgeo-airflow:local
  restart: unless-stopped
  depends_on:
    init: {condition: service_completed_successfully}

x-airflow-environment: &airflow-environment
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:${AIRFLOW_PASSWORD:?run make up}@postgres/airflow
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
  AIRFLOW__CORE__FERNET_KEY: ${AIRFLOW__CORE__FERNET_KEY:?run make up}
  AIRFLOW__API__SECRET_KEY: ${AIRFLOW__API__SECRET_KEY:?run make up}
  AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW__API_AUTH__JWT_SECRET:?run make up}
  PRIVGEO_CONTRACTS: ${PRIVGEO_CONTRACTS:?run make up}
  # Docker gives containers the client's proxy, which cannot reach the API server that tasks report to.
  NO_PROXY: &unproxied api-server,localhost,127.0.0.1
  no_proxy: *unproxied

# The scheduler asks the engine for mounts by their path on the host, so these keep that path.
x-contracts: &contracts
  type: bind
  source: ${PRIVGEO_CONTRACTS:?run make up}
  target: ${PRIVGEO_CONTRACTS:?run make up}
  read_only: true
x-extracts: &extracts
  type: bind
  source: ${PRIVGEO_EXTRACTS:-${PRIVGEO_CONTRACTS}}
  target: ${PRIVGEO_EXTRACTS:-${PRIVGEO_CONTRACTS}}
  read_only: true

x-health: &health
  interval: 30s
  timeout: 30s
  start_period: 3m
  start_interval: 5s

x-dask: &dask
  <<: *confined
  image: privgeo-tasks:local
  profiles: [dask]
  restart: unless-stopped
  networks: [tasks]
  logging: {driver: none}  # Dask logs exceptions, which may quote records

services:
  postgres:
    image: postgres:17.6-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make up}
    volumes: [postgres:/var/lib/postgresql/data]
    networks: [default, tasks, sources]
    healthcheck:
      <<: *health
      # Over TCP, since the server that first sets up the data listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]

  init:
    <<: *confined
    image: privgeo-airflow:local
    build: {<<: *build, target: airflow}
    command: [python, -m, deploy.initialise]
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      <<: *airflow-environment
      POSTGRES_URL: postgresql://postgres:${POSTGRES_PASSWORD:?run make up}@postgres/postgres
      ADMIN_PASSWORD: ${ADMIN_PASSWORD:?run make up}
      VIEWER_PASSWORD: ${VIEWER_PASSWORD:?run make up}
      AIRFLOW_PASSWORD: ${AIRFLOW_PASSWORD:?run make up}
      LEDGER_OWNER_PASSWORD: ${LEDGER_OWNER_PASSWORD:?run make up}
      LEDGER_TASKS_PASSWORD: ${LEDGER_TASKS_PASSWORD:?run make up}
      LEDGER_PAGE_PASSWORD: ${LEDGER_PAGE_PASSWORD:?run make up}
    volumes: [airflow:/var/lib/airflow, home:/var/lib/privgeo, *contracts]

  api-server:
    <<: *airflow
    command: [airflow, api-server, --host, 0.0.0.0]
    ports: ["127.0.0.1:${PRIVGEO_PORT:-8080}:8080"]
    environment:
      <<: *airflow-environment
      PRIVGEO_LEDGER_URL: postgresql://ledger_page:${LEDGER_PAGE_PASSWORD:?run make up}@postgres/ledger
    volumes:
      - airflow:/var/lib/airflow
      - {type: volume, source: home, target: /var/lib/privgeo/releases, read_only: true, volume: {subpath: releases, nocopy: true}}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "from deploy.client import fetch; fetch('http://127.0.0.1:8080/api/v2/monitor/health')"]

  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]
    depends_on:
      api-server: {condition: service_healthy}
    group_add: ["${PRIVGEO_DOCKER_GID:?run make up}"]
    environment:
      <<: *airflow-environment
      DOCKER_HOST: unix:///run/engine.sock
      PRIVGEO_HOME_VOLUME: privgeo_home
      PRIVGEO_NETWORK: privgeo_tasks
      PRIVGEO_SOURCE_NETWORK: privgeo_sources
      PRIVGEO_LEDGER_URL: postgresql://ledger_tasks:${LEDGER_TASKS_PASSWORD:?run make up}@postgres/ledger
      PRIVGEO_SOURCE_URL: ${PRIVGEO_SOURCE_URL:-}
      PRIVGEO_WORKERS: ${PRIVGEO_WORKERS:-}
      PRIVGEO_DASK_SCHEDULER: ${PRIVGEO_DASK_SCHEDULER:-}
    volumes:
      - airflow:/var/lib/airflow
      - home:/var/lib/privgeo
      - *contracts
      - *extracts
      - {type: bind, source: "${PRIVGEO_DOCKER_SOCKET:?run make up}", target: /run/engine.sock}
    healthcheck:
      <<: *health
      test:
        - CMD
        - sh
        - -c
        - python -c 'import docker; docker.from_env().ping()' && airflow jobs check --job-type SchedulerJob --local

  # No task defers, but Airflow shows a red badge without this.
  triggerer:
    <<: *airflow
    command: [airflow, triggerer, --skip-serve-logs]
    environment: *airflow-environment
    volumes: [airflow:/var/lib/airflow]
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type, TriggererJob, --local]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    environment: *airflow-environment
    volumes: [airflow:/var/lib/airflow, *contracts]
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]

  # The task image, and the custodian's command: docker compose run --rm privgeo ledger
  privgeo:
    <<: *confined
    image: privgeo-tasks:local
    build: {<<: *build, target: tasks}
    profiles: [command]
    entrypoint: [privgeo]
    working_dir: ${PRIVGEO_CONTRACTS:?run make up}
    environment:
      PRIVGEO_LEDGER_URL: postgresql://ledger_owner:${LEDGER_OWNER_PASSWORD:?run make up}@postgres/ledger
      PRIVGEO_SOURCE_URL: ${PRIVGEO_SOURCE_URL:-}
    volumes: [home:/var/lib/privgeo, *contracts, *extracts]
    networks: [sources]
    logging: {driver: none}  # `privgeo run` shows exact counts

  dask-scheduler:
    <<: *dask
    command: [dask, scheduler, --no-dashboard]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8786))"]

  dask-worker:
    <<: *dask
    command: [dask, worker, "tcp://dask-scheduler:8786", --no-dashboard, --worker-port, "8788"]
    # Dask's own setting makes glibc map every array afresh, which more than doubles the processor time.
    environment: {MALLOC_TRIM_THRESHOLD_: "268435456", MALLOC_MMAP_THRESHOLD_: "33554432"}
    depends_on:
      init: {condition: service_completed_successfully}
      dask-scheduler: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import socket; socket.create_connection((socket.gethostname(), 8788))"]
    volumes:
      - {type: volume, source: home, target: /var/lib/privgeo/work, volume: {subpath: work, nocopy: true}}
      - {type: volume, source: home, target: /var/lib/privgeo/snapshots, volume: {subpath: snapshots, nocopy: true}}

networks:
  tasks: {name: privgeo_tasks, internal: true}  # the stages reach the ledger, and nothing outside
  sources: {name: privgeo_sources}  # for `ingest`, where the source is a database

volumes:
  postgres:
  airflow:
  home: {name: privgeo_home}
