//! Throwaway PostgreSQL and SMTP servers for the tests.

pub mod smtp;
