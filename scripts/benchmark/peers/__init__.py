"""The jobs as DuckDB and Polars run them, in a process of their own."""
