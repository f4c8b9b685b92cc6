# Scoredeck with PostgreSQL and MLflow. docs/deployment.md says what to put in .env.
name: scoredeck

x-program: &program
  build: .
  # Collects the processes that runs and agents leave behind.
  init: true
  restart: unless-stopped

x-credentials: &credentials
  GEMINI_API_KEY:
  GOOGLE_CLOUD_PROJECT:
  GOOGLE_CLOUD_LOCATION:
  GOOGLE_GENAI_USE_VERTEXAI:
  GOOGLE_APPLICATION_CREDENTIALS:
  OPENAI_API_KEY:
  OPENAI_BASE_URL:
  SCOREDECK_AGENT_TOKEN:

services:
  scoredeck:
    <<: *program
    environment:
      <<: *credentials
      SCOREDECK_ACCESS_KEY: ${SCOREDECK_ACCESS_KEY:?Set it in .env, for example to the output of openssl rand -hex 24}
      SCOREDECK_DATABASE_URL: postgresql://scoredeck:${POSTGRES_PASSWORD:?}@postgres/scoredeck
      MLFLOW_TRACKING_URI: http://mlflow:5000
      SCOREDECK_MLFLOW_PUBLIC_URL: ${SCOREDECK_MLFLOW_PUBLIC_URL:-http://127.0.0.1:5000}
      SCOREDECK_CLUSTER:
      SCOREDECK_MAX_RUNS:
      SCOREDECK_PUBLIC_URL:
    ports:
      - 127.0.0.1:8501:8501
    volumes:
      - scoredeck:/data
    depends_on:
      postgres:
        condition: service_healthy
      mlflow:
        condition: service_started

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: scoredeck
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env, for example to the output of openssl rand -hex 24}
    configs:
      - source: mlflow-database
        target: /docker-entrypoint-initdb.d/mlflow.sql
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the server does not offer until it is set up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, scoredeck]
      interval: 5s
      retries: 24

  mlflow:
    <<: *program
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --port=5000
      - --workers=2
      - --artifacts-destination=/data/artifacts
      - --allowed-hosts=mlflow:5000,localhost:5000,127.0.0.1:5000
    environment:
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg://scoredeck:${POSTGRES_PASSWORD:?}@postgres/mlflow
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports:
      - 127.0.0.1:5000:5000
    volumes:
      - mlflow:/data
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:5000/health', timeout=5)"]
    depends_on:
      postgres:
        condition: service_healthy

  # Whoever reaches a scheduler can run any code on its workers, so it publishes no port.
  scheduler:
    <<: *program
    profiles: [workers]
    command: [dask, scheduler, --port=8786, --no-dashboard, "--dashboard-address=127.0.0.1:8787"]
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8787/health', timeout=5)"]

  worker:
    <<: *program
    profiles: [workers]
    command: [dask, worker, "tcp://scheduler:8786", --nthreads=1, --no-dashboard, "--dashboard-address=127.0.0.1:0"]
    environment: *credentials
    deploy:
      replicas: 2
    healthcheck:
      disable: true
    depends_on:
      - scheduler

configs:
  # MLflow needs a database of its own: two of its tables have the same names as Scoredeck's.
  mlflow-database:
    content: CREATE DATABASE mlflow;

volumes:
  scoredeck:
  postgres:
  mlflow:
