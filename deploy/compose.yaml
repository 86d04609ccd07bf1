# One machine's worth of condorscope. Run ./setup.sh first; docs/operations.md has the steps.
name: condorscope

x-common: &common
  restart: unless-stopped
  logging:
    driver: local

x-condorscope: &condorscope
  <<: *common
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-pipeline: &pipeline
  <<: *condorscope
  env_file:
    - path: secrets.env
      required: false
  environment:
    CONDORSCOPE_CONFIG: /etc/condorscope/condorscope.toml
    CONDORSCOPE_KAFKA_BROKERS: kafka:19092
    CONDORSCOPE_CLICKHOUSE_HOST: clickhouse
    CONDORSCOPE_CLICKHOUSE_PORT: "9000"
    CONDORSCOPE_CLICKHOUSE_USER: condorscope_writer
    CONDORSCOPE_CLICKHOUSE_PASSWORD_ENV: CONDORSCOPE_SECRET_CLICKHOUSE_WRITER
    CONDORSCOPE_SECRET_CLICKHOUSE_WRITER: &writer-password ${CONDORSCOPE_SECRET_CLICKHOUSE_WRITER:?run deploy/setup.sh}
    CONDORSCOPE_WORKER_DIRECTORY: /var/lib/condorscope
  volumes:
    - ./condorscope.toml:/etc/condorscope/condorscope.toml:ro
    - work:/var/lib/condorscope

services:
  kafka:
    <<: *common
    image: apache/kafka:4.3.1
    environment:
      CLUSTER_ID: condorscopeComposeOneA
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:29093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: CONTROLLER://:29093,INNER://:19092,OUTER://:9092
      KAFKA_ADVERTISED_LISTENERS: INNER://kafka:19092,OUTER://${KAFKA_ADDRESS:-127.0.0.1}:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,INNER:PLAINTEXT,OUTER:SASL_SSL
      KAFKA_INTER_BROKER_LISTENER_NAME: INNER
      # Only OUTER is published. The image reads ___ in a name as a hyphen.
      KAFKA_LISTENER_NAME_OUTER_SSL_KEYSTORE_TYPE: PEM
      KAFKA_LISTENER_NAME_OUTER_SSL_KEYSTORE_LOCATION: /etc/kafka/secrets/kafka.pem
      # PLAIN is for other shippers: librdkafka before 2.6.1 cannot log in to Kafka 4 with SCRAM.
      KAFKA_SASL_ENABLED_MECHANISMS: SCRAM-SHA-512,PLAIN
      KAFKA_LISTENER_NAME_OUTER_PLAIN_SASL_JAAS_CONFIG: >-
        org.apache.kafka.common.security.plain.PlainLoginModule required
        user_shipper="${CONDORSCOPE_SECRET_KAFKA_SHIPPER:?run deploy/setup.sh}";
      KAFKA_LISTENER_NAME_OUTER_SCRAM___SHA___512_SASL_JAAS_CONFIG: org.apache.kafka.common.security.scram.ScramLoginModule required;
      KAFKA_AUTHORIZER_CLASS_NAME: org.apache.kafka.metadata.authorizer.StandardAuthorizer
      KAFKA_SUPER_USERS: User:ANONYMOUS  # whoever is on the containers' network
      # With no replica, only the disk keeps a record or a transaction through a power cut.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: "1"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports:
      - ${KAFKA_ADDRESS:-127.0.0.1}:9092:9092
    volumes:
      - {type: bind, source: ./tls/kafka.pem, target: /etc/kafka/secrets/kafka.pem, read_only: true, bind: {create_host_path: false}}
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 30s
      start_period: 2m

  clickhouse:
    <<: *common
    image: clickhouse/clickhouse-server:26.3.20.7
    # Given no CLICKHOUSE_USER, the image lets its passwordless `default` account in only from inside the container.
    environment:
      CONDORSCOPE_SECRET_CLICKHOUSE_WRITER: *writer-password
      CONDORSCOPE_SECRET_CLICKHOUSE_READER: &reader-password ${CONDORSCOPE_SECRET_CLICKHOUSE_READER:?run deploy/setup.sh}
    ports:
      - 127.0.0.1:9000:9000
      - 127.0.0.1:8123:8123
    volumes:
      - ./clickhouse/users.xml:/etc/clickhouse-server/users.d/condorscope.xml:ro
      - clickhouse:/var/lib/clickhouse
    ulimits:
      nofile: 262144
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8123/ping"]
      interval: 5s
      start_period: 2m

  migrate:
    <<: *pipeline
    command: [migrate]
    restart: "no"
    depends_on:
      kafka: {condition: service_healthy}
      clickhouse: {condition: service_healthy}

  shipper-login:
    <<: *condorscope
    entrypoint: [python, /shipper_login.py]
    restart: "no"
    environment:
      CONDORSCOPE_CONFIG: /etc/condorscope/condorscope.toml
      CONDORSCOPE_KAFKA_BROKERS: kafka:19092
      CONDORSCOPE_SECRET_KAFKA_SHIPPER: ${CONDORSCOPE_SECRET_KAFKA_SHIPPER:?run deploy/setup.sh}
    volumes:
      - ./condorscope.toml:/etc/condorscope/condorscope.toml:ro
      - ./shipper_login.py:/shipper_login.py:ro
    depends_on:
      kafka: {condition: service_healthy}

  worker:
    <<: *pipeline
    # The port is not published: it is for the health check, and for a Prometheus on this network.
    command: [worker, --listen, "0.0.0.0:6066"]
    deploy:
      replicas: ${WORKERS:-2}
    stop_grace_period: 20s
    depends_on:
      migrate: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.build_opener(web.ProxyHandler({})).open('http://127.0.0.1:6066/health')"]
      interval: 10s
      timeout: 10s
      start_period: 1m

  grafana:
    <<: *common
    image: grafana/grafana:13.2.3
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${CONDORSCOPE_SECRET_GRAFANA_ADMIN:?run deploy/setup.sh}
      GF_PLUGINS_PREINSTALL_SYNC: grafana-clickhouse-datasource@4.20.0
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      CONDORSCOPE_SECRET_CLICKHOUSE_READER: *reader-password
      CONDORSCOPE_ALERT_TYPE: ${CONDORSCOPE_ALERT_TYPE:?run deploy/setup.sh}
      CONDORSCOPE_ALERT_EMAIL: ${CONDORSCOPE_ALERT_EMAIL:-}
      CONDORSCOPE_SECRET_ALERT_URL: ${CONDORSCOPE_SECRET_ALERT_URL:-}
      GF_SMTP_ENABLED: "true"
      GF_SMTP_HOST: ${CONDORSCOPE_ALERT_SMTP:-localhost:25}
      GF_SMTP_FROM_ADDRESS: ${CONDORSCOPE_ALERT_EMAIL:-condorscope@localhost.localdomain}
      GF_SMTP_USER: ${CONDORSCOPE_ALERT_SMTP_USER:-}
      GF_SMTP_PASSWORD: ${CONDORSCOPE_SECRET_ALERT_SMTP:-}
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/provisioning/alerting/condorscope.yaml:/etc/grafana/provisioning/alerting/condorscope.yaml:ro
      - ./grafana/contact-point.yaml:/etc/grafana/provisioning/alerting/contact-point.yaml:ro
      - ./grafana/dashboards:/etc/grafana/dashboards/condorscope:ro
      - grafana:/var/lib/grafana
    depends_on:
      migrate: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 15s
      start_period: 2m

  # A simulated pool called `demo`: its last hour at once, then three more in real time.
  demo:
    <<: *condorscope
    profiles: [demo]
    entrypoint: [python, /feed.py]
    restart: "no"
    environment:
      CONDORSCOPE_KAFKA_BROKERS: kafka:19092
    volumes:
      - ./feed.py:/feed.py:ro
    depends_on:
      migrate: {condition: service_completed_successfully}

volumes:
  kafka:
  clickhouse:
  grafana:
  work:
