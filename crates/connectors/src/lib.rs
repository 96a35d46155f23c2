//! Databases and mail servers, behind small interfaces.
