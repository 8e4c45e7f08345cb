# The whole system on one host, fed by a simulated fleet. See docs/deploy.md.
name: railwatch

x-railwatch: &railwatch
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  volumes: [/var/cache/railwatch]  # starts as a copy of the image's compiled code
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    RAILWATCH_KAFKA__BROKERS: kafka:19092
    RAILWATCH_INFLUXDB__URL: http://influxdb:8086
    RAILWATCH_INFLUXDB__USERNAME: railwatch
    RAILWATCH_INFLUXDB__PASSWORD: &worker-password ${INFLUXDB_WORKER_PASSWORD:?set it in deploy/.env}
  depends_on:
    topics: {condition: service_completed_successfully}
    influxdb: {condition: service_healthy}

services:
  kafka:
    image: &kafka-image apache/kafka:4.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:29093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:29093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --list
      interval: 15s
      timeout: 30s
      start_period: 60s

  topics:
    image: *kafka-image
    depends_on:
      kafka: {condition: service_healthy}
    entrypoint: [sh, -ec]
    command:
      # The size limit keeps a simulator that is left running from filling the disk.
      - |
        for topic in fleet.waveforms fleet.readings; do
          /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --create --if-not-exists \
            --topic $$topic --partitions 6 --config retention.bytes=1073741824
        done

  influxdb:
    image: influxdb:1.12.4
    restart: unless-stopped
    ports: ["127.0.0.1:8086:8086"]
    volumes: ["influxdb:/var/lib/influxdb"]
    environment:
      INFLUXDB_DB: railwatch
      INFLUXDB_REPORTING_DISABLED: "true"
      INFLUXDB_HTTP_LOG_ENABLED: "false"
      INFLUXDB_HTTP_AUTH_ENABLED: "true"
      INFLUXDB_ADMIN_USER: admin
      INFLUXDB_ADMIN_PASSWORD: ${INFLUXDB_ADMIN_PASSWORD:?set it in deploy/.env}
      INFLUXDB_USER: railwatch
      INFLUXDB_USER_PASSWORD: *worker-password
      INFLUXDB_READ_USER: grafana
      INFLUXDB_READ_USER_PASSWORD: &reader-password ${INFLUXDB_READER_PASSWORD:?set it in deploy/.env}
    healthcheck:
      # By name: while it creates the users, the image runs a temporary server on loopback.
      test: curl --fail --silent http://influxdb:8086/ping
      interval: 5s
      start_period: 60s

  worker:
    <<: *railwatch
    command: [worker]
    deploy: {replicas: 2}
    stop_grace_period: 45s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:6066/ready')"]
      interval: 15s
      start_period: 120s

  simulator:
    <<: *railwatch
    command: [simulate, --live]

  grafana:
    image: grafana/grafana:12.4.3
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/dashboards:/etc/grafana/railwatch:ro
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?set it in deploy/.env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      INFLUXDB_READ_USER: grafana
      INFLUXDB_READ_USER_PASSWORD: *reader-password
    depends_on:
      influxdb: {condition: service_healthy}

volumes:
  kafka:
  influxdb:
  grafana:
