//! Plans and runs a data flow, and resumes it at its last commit.
