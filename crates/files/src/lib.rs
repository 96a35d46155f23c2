//! Excel, XML, Parquet and raw files, as batches of columns.
