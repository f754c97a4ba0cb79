"""A stream's state as one Parquet file. docs/state-format.md describes the format."""
