# Warrener with RabbitMQ, Redis, Prometheus and Grafana on one machine. See docs/deployment.md.
name: warrener

services:
  warrener:
    build: ../..
    restart: unless-stopped
    environment:
      WARRENER_AMQP_URL: amqp://warrener:${RABBITMQ_PASSWORD:?choose one, of letters and digits}@rabbitmq:5672/
      WARRENER_REDIS_URL: redis://:${REDIS_PASSWORD:?choose one, of letters and digits}@redis:6379
      WARRENER_SHIP_QUEUES: ${SHIP_QUEUES:-logs}
    depends_on:
      rabbitmq: { condition: service_healthy }
      redis: { condition: service_started }
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 60s

  rabbitmq:
    image: rabbitmq:4.2-management
    restart: unless-stopped
    hostname: rabbitmq # The node keeps its data under its host name.
    environment:
      RABBITMQ_DEFAULT_USER: warrener
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?}
    ports: ["127.0.0.1:5672:5672", "127.0.0.1:15672:15672"]
    volumes: ["rabbitmq:/var/lib/rabbitmq"]
    healthcheck:
      # Not rabbitmq-diagnostics: run by root during the first boot, it can write a cookie that the node cannot read.
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/5672"]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --requirepass, "${REDIS_PASSWORD:?}"]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose one}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/warrener.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/dashboard.json:/etc/grafana/dashboards/warrener.json:ro
      - grafana:/var/lib/grafana

volumes:
  rabbitmq:
  redis:
  prometheus:
  grafana:
