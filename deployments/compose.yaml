# One of everything, on one host, with ports on loopback. See docs/deployment.md.
name: vigil

x-restart: &restart
  restart: unless-stopped

# Each of these is passed on if the shell has it. Whatever is in .env is passed on in any case.
x-settings: &settings {
  VIGIL_CANARY_INTERVAL, VIGIL_CANARY_PATIENCE, VIGIL_CASE_PATIENCE, VIGIL_CONFIG, VIGIL_GROUPS, VIGIL_HEARTBEAT_URL, VIGIL_HELD_RESULTS_AFTER,
  VIGIL_INTAKE_LIMIT, VIGIL_KAFKA_CA, VIGIL_KAFKA_CERT, VIGIL_KAFKA_KEY, VIGIL_KAFKA_PARTITIONS, VIGIL_KAFKA_PASSWORD, VIGIL_KAFKA_PREFIX,
  VIGIL_KAFKA_SASL, VIGIL_KAFKA_TLS, VIGIL_KAFKA_USER, VIGIL_KEEP_CLINICAL, VIGIL_KEEP_IDEMPOTENCY_KEYS, VIGIL_KEEP_MESSAGES,
  VIGIL_KEEP_REPORT_RESOURCES, VIGIL_LAKE_BUCKET, VIGIL_LAKE_COMPACT_EVERY, VIGIL_LAKE_FLUSH_AFTER, VIGIL_LAKE_FLUSH_EVENTS, VIGIL_LOG_LEVEL,
  VIGIL_MIGRATE, VIGIL_MLLP_CA, VIGIL_MLLP_CERT, VIGIL_MLLP_KEY, VIGIL_OIDC_AUDIENCE, VIGIL_OIDC_CLIENT_ID, VIGIL_OIDC_CLIENT_SECRET,
  VIGIL_OIDC_ISSUER, VIGIL_OIDC_ROLES, VIGIL_OIDC_ROLES_CLAIM, VIGIL_OIDC_SCOPES, VIGIL_OIDC_SITES_CLAIM, VIGIL_OIDC_WARDS_CLAIM,
  VIGIL_OTLP, VIGIL_PAGE_CHANNEL, VIGIL_PAGE_FALLBACK_EMAIL, VIGIL_PAGE_FALLBACK_PHONE,
  VIGIL_PAGE_FROM, VIGIL_PAGE_SECRET, VIGIL_PAGE_SMTP, VIGIL_PAGE_WEBHOOK, VIGIL_PROFILING, VIGIL_QUEUE_PREFIX, VIGIL_RELAY_ATTEMPTS,
  VIGIL_RELAY_BATCH, VIGIL_RELAY_POLL, VIGIL_REPORTS, VIGIL_REPORT_BUCKET, VIGIL_REPORT_KEY, VIGIL_RETRY_SCHEDULE, VIGIL_ROLES, VIGIL_SEARCH_PREFIX,
  VIGIL_SESSION_IDLE, VIGIL_SUBMISSION_BUCKET, VIGIL_SUMMARY_BUCKET, VIGIL_SUMMARY_REMINDER, VIGIL_TEMPORAL_API_KEY, VIGIL_TEMPORAL_CA,
  VIGIL_TEMPORAL_CERT, VIGIL_TEMPORAL_KEY, VIGIL_TEMPORAL_NAMESPACE, VIGIL_TEMPORAL_TLS, VIGIL_TLS_CA, VIGIL_TLS_CERT, VIGIL_TLS_KEY,
  VIGIL_ORU_APPLICATION, VIGIL_ORU_CA, VIGIL_ORU_CERT, VIGIL_ORU_FACILITY, VIGIL_ORU_FROM_FACILITY, VIGIL_ORU_KEY, VIGIL_ORU_PLAIN, VIGIL_ORU_TO,
  VIGIL_RECEIVER_PATIENCE, VIGIL_RECEIVER_TIMEOUT, VIGIL_SUBSCRIPTION_CA, VIGIL_SUBSCRIPTION_CERT, VIGIL_SUBSCRIPTION_KEY,
  VIGIL_TOPIC_NAMES, VIGIL_OIDC_TRUST_PROMPT
  }

services:
  vigil:
    <<: *restart
    build: {context: .., dockerfile: deployments/Dockerfile}
    read_only: true
    cap_drop: [ALL]
    tmpfs: [/tmp]
    stop_grace_period: 60s
    ports: ["127.0.0.1:8080:8080", "${MLLP_ADDRESS:-127.0.0.1:2575}:2575"]
    # The policy, certificates and secrets. A setting names one as it is called in that folder.
    volumes: ["${FILES:-./files}:/run/vigil/files:ro"]
    working_dir: /run/vigil/files
    env_file: [{path: .env, required: false}]
    environment:
      # The published ports and Prometheus rely on these.
      VIGIL_LISTEN: 0.0.0.0:8080
      VIGIL_METRICS_LISTEN: 0.0.0.0:9464
      VIGIL_MLLP_LISTEN: ${VIGIL_MLLP_CERT:+0.0.0.0:2575}

      VIGIL_POSTGRES: ${VIGIL_POSTGRES-postgres://vigil:${POSTGRES_PASSWORD:?}@postgres/vigil}
      VIGIL_KAFKA: ${VIGIL_KAFKA-kafka:9092}
      VIGIL_KAFKA_REPLICATION: ${VIGIL_KAFKA_REPLICATION-1}
      VIGIL_TEMPORAL: ${VIGIL_TEMPORAL-temporal:7233}
      VIGIL_TEMPORAL_UI: ${VIGIL_TEMPORAL_UI-http://127.0.0.1:8233}
      VIGIL_AMQP: ${VIGIL_AMQP-amqp://vigil:${RABBITMQ_PASSWORD:?}@rabbitmq/}
      VIGIL_SEARCH: ${VIGIL_SEARCH-http://elastic:${ELASTIC_PASSWORD:?}@elasticsearch:9200}
      VIGIL_S3: ${VIGIL_S3-http://vigil:${S3_PASSWORD:?}@s3:8333}
      VIGIL_PUBLIC_URL: ${VIGIL_PUBLIC_URL:-http://127.0.0.1:8080}
      VIGIL_PAGE_FALLBACK: ${VIGIL_PAGE_FALLBACK:?who is paged when the rota has nobody}
      <<: *settings
    # Vigil waits for every server by itself.
    depends_on: [postgres, kafka, temporal, rabbitmq, elasticsearch, s3]

  postgres:
    <<: *restart
    image: postgres:18
    shm_size: 256mb
    command: [postgres, -c, max_connections=300, -c, shared_buffers=512MB]
    environment: {POSTGRES_USER: vigil, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:?}"}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck: {test: [CMD, pg_isready, --host, 127.0.0.1, --username, vigil], interval: 3s, retries: 40}

  kafka:
    <<: *restart
    image: apache/kafka:4.1.0
    environment:
      # Fixed, so that the broker knows its own data after a restart.
      CLUSTER_ID: dmlnaWwtY29tcG9zZS0wMQ
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]

  # Temporal's own one-process server, with its Web UI. Vigil starts again whatever workflows it loses.
  temporal:
    <<: *restart
    image: temporalio/temporal:1.7.0
    command: >-
      server start-dev --ip=0.0.0.0 --db-filename=/home/temporal/temporal.db
      --sqlite-pragma=journal_mode=WAL --sqlite-pragma=synchronous=NORMAL
      --dynamic-config-value=matching.numTaskqueueReadPartitions=1
      --dynamic-config-value=matching.numTaskqueueWritePartitions=1
      --dynamic-config-value=history.transferProcessorMaxPollRPS=1000
    ports: ["127.0.0.1:8233:8233"]
    # The image's user can write nowhere else.
    volumes: ["temporal:/home/temporal"]

  rabbitmq:
    <<: *restart
    image: rabbitmq:4.2
    # RabbitMQ finds its data by its host's name.
    hostname: rabbitmq
    environment: {RABBITMQ_DEFAULT_USER: vigil, RABBITMQ_DEFAULT_PASS: "${RABBITMQ_PASSWORD:?}"}
    volumes: ["rabbitmq:/var/lib/rabbitmq"]

  elasticsearch:
    <<: *restart
    image: elasticsearch:8.19.4
    environment:
      discovery.type: single-node
      xpack.security.enabled: "true"
      xpack.security.http.ssl.enabled: "false"
      ELASTIC_PASSWORD: ${ELASTIC_PASSWORD:?}
      ES_JAVA_OPTS: -Xms1g -Xmx1g
    volumes: ["elasticsearch:/usr/share/elasticsearch/data"]

  s3:
    <<: *restart
    image: chrislusf/seaweedfs:4.18
    # Only S3 asks for a password, so the rest stays on the container's loopback.
    command: >-
      server -dir=/data -ip=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
      -volume.max=0 -master.volumeSizeLimitMB=256 -master.volumePreallocate=false -master.telemetry=false
    environment:
      AWS_ACCESS_KEY_ID: vigil
      AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?}
      # Each bucket would otherwise claim seven volumes at a time, which a small disk does not have.
      WEED_MASTER_VOLUME_GROWTH_COPY_1: "1"
    volumes: ["s3:/data"]

  prometheus:
    <<: *restart
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    <<: *restart
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment: {GF_SECURITY_ADMIN_PASSWORD: "${GRAFANA_PASSWORD:?}"}
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/vigil.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/vigil.yaml:ro
      - ./grafana/vigil.json:/etc/grafana/dashboards/vigil.json:ro

volumes: {postgres: {}, kafka: {}, temporal: {}, rabbitmq: {}, elasticsearch: {}, s3: {}, prometheus: {}}
