//! The state of a run, and the XML file that keeps it.
