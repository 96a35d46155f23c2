//! Databases and mail servers, behind small interfaces.

pub mod mail;
