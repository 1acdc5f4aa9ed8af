"""Count each pair of verdicts that two apps gave to one message, and show an id of each kind.

python docs/compare.py BOOTSTRAP LIVE_OUTPUT TRIAL_OUTPUT
"""

import json
import sys
from collections import defaultdict

from kafka import KafkaConsumer


def answers(topic):
    consumer = KafkaConsumer(
        topic,
        bootstrap_servers=sys.argv[1],
        isolation_level="read_committed",
        auto_offset_reset="earliest",
    )
    consumer.poll(1000)
    consumer.seek_to_beginning()
    ends = consumer.end_offsets(list(consumer.assignment()))
    while any(consumer.position(partition) < end for partition, end in ends.items()):
        for records in consumer.poll(1000).values():
            yield from (json.loads(record.value) for record in records)


live = {(one["partition"], one["offset"]): one["label"] for one in answers(sys.argv[2])}
ids = defaultdict(list)
for one in answers(sys.argv[3]):
    if (position := (one["partition"], one["offset"])) in live:
        ids[live[position], one["label"]].append(one["id"])
for (old, new), alike in ids.items():
    print(f"{len(alike):9}  live {old}, trial {new}, such as {alike[-1]}")
