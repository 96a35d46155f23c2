//! Throwaway PostgreSQL and SMTP servers for the tests.
