# Prefect on PostgreSQL, a pool worker, a Dask cluster and an S3 server. Ports open on loopback only.
name: covey

x-covey: &covey
  image: covey
  pull_policy: never  # prefect-server builds it
  init: true
  restart: unless-stopped

x-keys: &keys
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?see .env.example}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?see .env.example}

x-storage: &storage
  <<: *keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1

x-prefect: &prefect
  PREFECT_API_URL: http://prefect-server:4200/api
  PREFECT_API_AUTH_STRING: ${PREFECT_AUTH:?see .env.example}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see .env.example}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck: {test: [CMD, pg_isready, --username, prefect], interval: 5s, retries: 20}

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: [server, -dir=/data, -s3, -master.telemetry=false]
    environment: *keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: [s3:/data]

  prefect-server:
    <<: *covey
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command: [covey, server, --host, 0.0.0.0]
    environment:
      <<: *storage  # for the links to reports and labels
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${POSTGRES_PASSWORD}@postgres/prefect
      PREFECT_SERVER_API_AUTH_STRING: ${PREFECT_AUTH:?see .env.example}
    ports: ["127.0.0.1:4200:4200"]
    depends_on: {postgres: {condition: service_healthy}}
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4200/api/health').raise_for_status()"]
      interval: 5s
      retries: 40

  prefect-worker:
    <<: *covey
    command: [prefect, worker, start, --pool, covey, --type, process]
    environment: {<<: [*prefect, *storage]}
    depends_on: {prefect-server: {condition: service_healthy}}

  # Makes the bucket and registers jobs/. It fails, and is started again, until the worker has made its pool.
  deploy:
    <<: *covey
    restart: on-failure:20
    command:
      - sh
      - -c
      - python -c "import s3fs; s3fs.S3FileSystem().makedirs('covey', exist_ok=True)" && covey deploy /jobs --pool covey
    environment: {<<: [*prefect, *storage]}
    volumes: ["./jobs:/jobs:ro"]
    depends_on: [prefect-worker, s3]

  covey-scheduler:
    <<: *covey
    command: [dask, scheduler, --no-dashboard]

  dask-worker:
    <<: *covey
    command: [dask, worker, "tcp://covey-scheduler:8786", --nthreads, "2", --memory-limit, 4GB, --no-dashboard]
    environment: *storage
    deploy: {replicas: 2}
    depends_on: [covey-scheduler]

volumes: {postgres: {}, s3: {}}
