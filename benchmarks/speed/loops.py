"""The peers on Kafka, each a program: `loops NAME BOOTSTRAP INPUT OUTPUT CLASS...`.

With the variable SCHEMA_REGISTRY set to a URL, they read Avro with Confluent's deserializer.
"""

import gc
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from orjson import dumps, loads

from benchmarks.peers import vw
from benchmarks.peers.river import bayes_pipeline

Answer = Callable[[Any], bytes]
Read = Callable[[bytes], Any]
BATCH = 50_000


def no_model(_classes: Sequence[str], read: Read) -> Answer:
    def answer(value: bytes) -> bytes:
        proba = {"ham": 0.02, "spam": 0.98}
        return dumps({"id": read(value)["id"], "label": "spam", "proba": proba})

    return answer


def river(_classes: Sequence[str], read: Read) -> Answer:
    model = bayes_pipeline()

    def answer(value: bytes) -> bytes:
        message = read(value)
        proba = model.predict_proba_one(message["text"])
        if "label" in message:
            model.learn_one(message["text"], message["label"])
        label = max(proba, key=proba.get, default=None)
        return dumps({"id": message["id"], "label": label, "proba": proba}, default=float)

    return answer


def vowpal_wabbit(classes: Sequence[str], read: Read) -> Answer:
    """Words split at blanks, with one parse and one learn a message: learning predicts first."""
    from vowpalwabbit import Workspace  # type: ignore[import-untyped]

    model, labels = Workspace(arg_list=vw.options(classes)), vw.labels(classes)
    first, second, *more = classes

    def answer(value: bytes) -> bytes:
        message = read(value)
        text = message["text"].replace("|", " ").replace(":", " ").replace("\n", " ")
        number = labels.get(message.get("label"), "")
        example: Any = model.parse(f"{number} | {text}")
        (model.learn if number else model.predict)(example)
        if more:
            proba = dict(zip(classes, example.get_scalars(), strict=True))
            label = max(proba, key=proba.__getitem__)
        else:
            p = example.get_simplelabel_prediction()
            proba, label = {first: 1 - p, second: p}, second if p > 0.5 else first
        model.finish_example(example)
        return dumps({"id": message["id"], "label": label, "proba": proba})

    return answer


def librdkafka(answer: Answer, bootstrap: str, source: str, sink: str, exactly_once: bool) -> None:
    from confluent_kafka import Consumer, Producer, TopicPartition

    common: dict[str, Any] = {"bootstrap.servers": bootstrap}
    reading = {
        "group.id": sink,
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
        "fetch.queue.backoff.ms": 5,
        "max.partition.fetch.bytes": 4 << 20,
    }
    transactional = {"transactional.id": sink, "retry.backoff.ms": 2} if exactly_once else {}
    consumer = Consumer(common | reading)
    producer = Producer(common | {"batch.num.messages": BATCH + 1} | transactional)
    if exactly_once:
        producer.init_transactions()
    consumer.subscribe([source])
    while True:
        if (first := consumer.poll(1)) is None:
            continue
        if exactly_once:
            producer.begin_transaction()
        for record in (first, *consumer.consume(BATCH, 0)):
            producer.produce(sink, answer(record.value()), record.key())
        producer.flush()
        if exactly_once:
            positions: list[TopicPartition] = consumer.position(consumer.assignment())
            producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
            producer.commit_transaction()
        else:
            consumer.commit(asynchronous=True)


def kafka_python(
    answer: Answer, bootstrap: str, source: str, sink: str, exactly_once: bool
) -> None:
    from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata

    consumer = KafkaConsumer(
        source,
        bootstrap_servers=bootstrap,
        group_id=sink,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        isolation_level="read_committed",
    )
    producer = KafkaProducer(
        bootstrap_servers=bootstrap,
        transactional_id=sink if exactly_once else None,
        batch_size=512 << 10,
        linger_ms=20,
        retry_backoff_ms=2,
    )
    if exactly_once:
        producer.init_transactions()
    while True:
        if not (polled := consumer.poll(5000, 10_000 if exactly_once else 1000)):
            continue
        if exactly_once:
            producer.begin_transaction()
        for records in polled.values():
            for record in records:
                producer.send(sink, answer(record.value), record.key)
        producer.flush()
        offsets = {at: OffsetAndMetadata(own[-1].offset + 1, "", -1) for at, own in polled.items()}
        if exactly_once:
            producer.send_offsets_to_transaction(offsets, consumer.group_metadata())
            producer.commit_transaction()
        else:
            consumer.commit_async(offsets)


LOOPS = {
    "river": (kafka_python, river, False),
    "vw": (librdkafka, vowpal_wabbit, False),
    "ceiling": (librdkafka, no_model, True),
    "ceiling-kafka-python": (kafka_python, no_model, True),
}


def _avro_reader(registry: str, topic: str) -> Read:
    from confluent_kafka.schema_registry import SchemaRegistryClient
    from confluent_kafka.schema_registry.avro import AvroDeserializer
    from confluent_kafka.serialization import MessageField, SerializationContext

    client = SchemaRegistryClient({"url": registry})
    deserialize = AvroDeserializer(client, conf={"subject.name.strategy.type": "TOPIC"})
    context = SerializationContext(topic, MessageField.VALUE)
    return lambda value: deserialize(value, context)


def main(name: str, bootstrap: str, source: str, sink: str, *classes: str) -> None:
    loop, model, exactly_once = LOOPS[name]
    registry = os.environ.get("SCHEMA_REGISTRY")
    answer = model(classes, _avro_reader(registry, source) if registry else loads)
    gc.disable()
    loop(answer, bootstrap, source, sink, exactly_once)


if __name__ == "__main__":
    main(*sys.argv[1:])
