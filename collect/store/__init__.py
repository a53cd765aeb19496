"""The history store: Parquet files by table, cluster and day. docs/store.md describes the layout."""
