"""Running on Kafka. docs/guarantees.md says what is promised, and how.

Imports point down this list.

- `worker` answers and learns. `operations` and `sending` reach an app from outside.
- `recovery` rebuilds the model and the label stores from snapshots and topics.
- `rereading` gets a message back from the input, for a late label.
- `topology` knows an app's topics, its manifest and each partition's checkpoint.
- `relay`, `learn_record`, `transaction` and `wire` shape what is written.
- `clients` makes two Kafka libraries behave alike.
"""
