# Untested: these services have never been started from this file. See docs/guides/team.md.
# Put ASSAY_HOST and POSTGRES_PASSWORD in .env, and your providers' keys in keys.env.
x-assay: &assay
  build: .
  restart: unless-stopped
  init: true
  env_file: keys.env
  environment:
    DATABASE_URL: postgres://assay:${POSTGRES_PASSWORD:?letters and digits}@postgres/assay
    REDIS_URL: redis://redis:6379/0
    ASSAY_HOSTS: ${ASSAY_HOST:?the name that people will type}
    ASSAY_URL: https://${ASSAY_HOST}
    ASSAY_HTTPS: "true"
    ASSAY_LOG_JSON: "true"
    ASSAY_LOG_LEVEL: info
  # For the sandbox, which the dashboard tries at each freeze. Without: no method that runs code.
  security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

services:
  web:
    <<: *assay
    command: assay serve --no-worker --host 0.0.0.0
    volumes: ["data:/data", "./repositories:/repositories"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/health/')"]

  worker:
    <<: *assay
    command: assay worker
    volumes: ["data:/data"]
    stop_grace_period: 150s # Longer than a call's timeout, so that replies in flight are recorded.
    deploy: {replicas: 2}

  proxy:
    image: caddy:2
    restart: unless-stopped
    command: caddy reverse-proxy --from ${ASSAY_HOST} --to web:8000
    ports: ["80:80", "443:443"]
    volumes: ["certificates:/data"]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: assay
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U assay
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # Its messages are only wake-ups.

volumes:
  data:
  postgres:
  certificates:
