parameters: { given: 0 }
connections: { db: "sqlite:data.db" }
steps:
  - { name: Log, sql: "INSERT INTO log VALUES ('child', ?)", params: ["@given"] }
