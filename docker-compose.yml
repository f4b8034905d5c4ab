name: oddflow

x-oddflow: &oddflow
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# Each is passed on if it is set, in the environment or in .env.
x-settings: &settings
  ODDFLOW_TOKEN:
  ODDFLOW_SCORE_TOKEN:
  ODDFLOW_MODEL: # such as /models/site.bundle
  ODDFLOW_BUDGET:
  ODDFLOW_DETECTOR:
  ODDFLOW_SHADOW:
  ODDFLOW_FROZEN:
  ODDFLOW_HOME:
  ODDFLOW_SITE: ${ODDFLOW_SITE:-${SITE_FOLDER:+/etc/oddflow/site.toml}}
  ODDFLOW_INCIDENTS_PER_DAY:
  ODDFLOW_EVENTS: # an s3:// URL
  ODDFLOW_KEEP_DAYS:
  ODDFLOW_KEEP_GB:
  ODDFLOW_NOTIFY:
  ODDFLOW_WEBHOOK:
  ODDFLOW_WEBHOOK_HEADER:
  ODDFLOW_SILENCE_MINUTES:
  ODDFLOW_PUBLIC_URL:

# The folder of site.toml and its indicators. A mount of the file alone would not see an editor replace it.
x-site: &site ${SITE_FOLDER:-no-site}:/etc/oddflow:ro

x-cluster-member: &cluster-member
  <<: *oddflow
  profiles: [cluster]
  environment:
    <<: *settings
    ODDFLOW_STATE: postgresql://oddflow@postgres/oddflow
    ODDFLOW_EVENTS: ${ODDFLOW_EVENTS:-/var/lib/oddflow-events} # each member reads what the others keep
    ODDFLOW_NATS: nats://nats:4222
    ODDFLOW_METRICS_PORT: "8000"
    PGPASSWORD: ${POSTGRES_PASSWORD:-}
  volumes: ["events:/var/lib/oddflow-events", "./models:/models:ro", *site]
  depends_on:
    postgres: {condition: service_healthy}
    nats: {condition: service_started}

services:
  # Its token: docker compose exec oddflow cat /var/lib/oddflow/token
  # To follow a sensor: SENSOR_FOLDER=/opt/zeek ODDFLOW_FOLLOW=/opt/zeek/logs docker compose up
  # With a site file, ./site/site.toml: SITE_FOLDER=./site docker compose up
  oddflow:
    <<: *oddflow
    environment:
      <<: *settings
      ODDFLOW_FOLLOW:
      ODDFLOW_LEARN:
      ODDFLOW_LEARN_HOURS:
    ports: ["127.0.0.1:8000:8000"]
    volumes:
      - state:/var/lib/oddflow
      - ./models:/models:ro
      - *site
      # At the same path inside, since Zeek's `current` is a link by absolute path.
      - ${SENSOR_FOLDER:-logs}:${SENSOR_FOLDER:-/logs}:ro

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:11.6.0
    restart: unless-stopped
    environment:
      # Anyone who reaches the port may look; there is no account that could change anything.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/oddflow.json
    ports: ["127.0.0.1:3000:3000"]
    volumes: ["./deploy/grafana/provisioning:/etc/grafana/provisioning:ro"]
    depends_on: [prometheus]

  demo:
    <<: *oddflow
    profiles: [demo]
    entrypoint: [sh, -c]
    command:
      - >-
        ODDFLOW_TOKEN="$${ODDFLOW_TOKEN:-$$(cat /var/lib/oddflow/token)}"
        exec oddflow replay --url http://oddflow:8000 --rate 200 --count 0
    environment:
      ODDFLOW_TOKEN: ${ODDFLOW_TOKEN:-}
    init: true
    healthcheck: {disable: true}
    volumes: ["state:/var/lib/oddflow:ro"]
    depends_on:
      oddflow: {condition: service_healthy}

  # The cluster profile needs ODDFLOW_TOKEN and POSTGRES_PASSWORD, in the environment or in .env.
  # Each replica is a service of its own, since Compose cannot reliably spread a range of ports over several.
  replica-1: &replica
    <<: *cluster-member
    networks: {default: {aliases: [replica]}}
    ports: ["127.0.0.1:8001:8000"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:8002:8000"]

  consumer:
    <<: *cluster-member
    command: [consume]
    deploy: {replicas: 2}

  # Their flows come from: oddflow watch /opt/zeek/logs --nats 127.0.0.1:4222 --partitions 3
  partition-0: &partition
    <<: *cluster-member
    networks: {default: {aliases: [partition]}}
    command: [consume, --partitions, "3", --partition, "0"]

  partition-1:
    <<: *partition
    command: [consume, --partitions, "3", --partition, "1"]

  partition-2:
    <<: *partition
    command: [consume, --partitions, "3", --partition, "2"]

  postgres:
    image: postgres:15.13-bookworm
    profiles: [cluster]
    restart: unless-stopped
    environment:
      POSTGRES_USER: oddflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, oddflow]
      interval: 5s
      start_period: 30s
    volumes: ["postgres:/var/lib/postgresql/data"]

  nats:
    image: nats:2.10.29
    profiles: [cluster]
    restart: unless-stopped
    command: [--jetstream, --store_dir, /data]
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["nats:/data"]

volumes:
  state:
  events:
  logs:
  no-site:
  prometheus:
  postgres:
  nats:
