FROM python:3.15-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/scoredeck \
    && /opt/scoredeck/bin/pip install --no-cache-dir ".[postgres,cluster]"

FROM python:3.15-slim
RUN useradd --create-home --uid 10001 --user-group scoredeck \
    && install -d -m 700 -o scoredeck -g scoredeck /data
COPY --from=build /opt/scoredeck /opt/scoredeck
ENV PATH="/opt/scoredeck/bin:$PATH" \
    SCOREDECK_HOME=/data \
    PYTHONUNBUFFERED=1 \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI=""
USER 10001:10001
WORKDIR /home/scoredeck
VOLUME /data
EXPOSE 8501
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8501/_stcore/health', timeout=5)"]
CMD ["scoredeck", "serve", "--host", "0.0.0.0", "--port", "8501", "--no-browser"]
