# One Apache Kafka node, two workers, and a feeder that sends a generated stream:
#
#   docker compose -f docker/compose.yaml up --build
#
# Read the predictions with read_committed. Otherwise a worker's aborted attempts show as well.
#
#   docker compose -f docker/compose.yaml exec kafka /opt/kafka/bin/kafka-console-consumer.sh \
#     --bootstrap-server kafka:9092 --topic predictions --isolation-level read_committed
name: stream-nb

x-stream-nb: &stream-nb
  build: { context: .., dockerfile: docker/Dockerfile }
  environment:
    STREAM_NB_BOOTSTRAP: kafka:9092
  depends_on:
    topics: { condition: service_completed_successfully }

x-worker: &worker
  <<: *stream-nb
  command: run --input messages --output predictions --app demo --state /state
  restart: on-failure
  stop_grace_period: 1m

services:
  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --list
      interval: 5s
      retries: 20

  topics:
    image: apache/kafka:4.1.0
    command: >
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092
      --create --if-not-exists --topic messages --partitions 4
    depends_on:
      kafka: { condition: service_healthy }

  worker-1:
    <<: *worker
    volumes: [worker-1:/state]

  worker-2:
    <<: *worker
    volumes: [worker-2:/state]

  feeder:
    <<: *stream-nb
    entrypoint: [sh, -c]
    command: ["stream-nb demo --print --messages 1000000 | stream-nb send - --topic messages"]

volumes:
  kafka:
  worker-1:
  worker-2:
