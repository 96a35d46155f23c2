//! Reads and writes delimited and fixed-width files in chunks.
