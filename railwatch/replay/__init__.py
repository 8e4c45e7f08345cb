"""The pipeline over finite input: Kafka history and files."""
