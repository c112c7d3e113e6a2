# One of everything, on one host, with ports on loopback. See docs/deployment.md.
name: vigil

x-restart: &restart
  restart: unless-stopped

services:
  vigil:
    <<: *restart
    build: {context: .., dockerfile: deployments/Dockerfile}
    read_only: true
    cap_drop: [ALL]
    ports: ["127.0.0.1:8080:8080"]
    environment:
      VIGIL_POSTGRES: postgres://vigil:${POSTGRES_PASSWORD:?}@postgres/vigil
      VIGIL_KAFKA: kafka:9092
      VIGIL_KAFKA_REPLICATION: "1"
      VIGIL_TEMPORAL: temporal:7233
      VIGIL_TEMPORAL_UI: http://127.0.0.1:8233
      VIGIL_AMQP: amqp://vigil:${RABBITMQ_PASSWORD:?}@rabbitmq/
      VIGIL_SEARCH: http://elastic:${ELASTIC_PASSWORD:?}@elasticsearch:9200
      VIGIL_S3: http://vigil:${MINIO_PASSWORD:?}@minio:9000
      VIGIL_PUBLIC_URL: ${VIGIL_PUBLIC_URL:-http://127.0.0.1:8080}
      VIGIL_PAGE_WEBHOOK: ${VIGIL_PAGE_WEBHOOK:?where pages are posted}
      VIGIL_PAGE_SECRET: ${VIGIL_PAGE_SECRET:?}
      VIGIL_PAGE_FALLBACK: ${VIGIL_PAGE_FALLBACK:?who is paged when the rota has nobody}
      VIGIL_REPORT_KEY: ${VIGIL_REPORT_KEY:?}
      # Passed on if they are set.
      VIGIL_OIDC_ISSUER:
      VIGIL_OIDC_CLIENT_ID:
      VIGIL_OIDC_CLIENT_SECRET:
    # Vigil waits for every server by itself.
    depends_on: [postgres, kafka, temporal, rabbitmq, elasticsearch, minio]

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

  temporal:
    <<: *restart
    image: temporalio/auto-setup:1.28.1
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: vigil
      POSTGRES_PWD: ${POSTGRES_PASSWORD:?}
    depends_on: {postgres: {condition: service_healthy}}

  temporal-ui:
    <<: *restart
    image: temporalio/ui:2.39.0
    environment: {TEMPORAL_ADDRESS: "temporal:7233"}
    ports: ["127.0.0.1:8233:8080"]
    depends_on: [temporal]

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

  minio:
    <<: *restart
    image: minio/minio:RELEASE.2025-01-20T14-49-07Z
    command: [server, /data]
    environment: {MINIO_ROOT_USER: vigil, MINIO_ROOT_PASSWORD: "${MINIO_PASSWORD:?}", MINIO_UPDATE: "off"}
    volumes: ["minio:/data"]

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

volumes: {postgres: {}, kafka: {}, rabbitmq: {}, elasticsearch: {}, minio: {}, prometheus: {}}
