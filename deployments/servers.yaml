# The servers that `vigil dev` and the tests run, as conda-forge packages. Each
# is installed once into Vigil's cache. A program already on PATH is used in its
# place if what it prints for --version matches `suits`.
postgres:
  package: postgresql=18
  program: postgres
  suits: '\(PostgreSQL\) 18\.'
temporal:
  package: temporalio-cli=1.7
  program: temporal
  suits: 'version 1\.([7-9]|\d\d)\.'
rabbitmq:
  package: rabbitmq-server=4.2
  program: rabbitmq-server
s3:
  package: minio-server=2025.01
  program: minio
  suits: 'RELEASE\.202[5-9]'
search:
  package: opensearch=3.5
  program: opensearch
# No server: the tests read the lake with it.
duckdb:
  package: duckdb-cli=1.5
  program: duckdb
  suits: 'v1\.([5-9]|\d\d)\.'
