"""The main job on Kafka. docs/guarantees.md says what it promises, and how."""
