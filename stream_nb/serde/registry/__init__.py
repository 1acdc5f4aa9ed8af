"""Records in a schema registry's framing: Avro, Protobuf and JSON Schema."""
