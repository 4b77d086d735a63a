-- `make up` runs this inside Postgres's container, where it needs no password, so that a lost .env locks no one out.
\getenv password POSTGRES_PASSWORD
ALTER ROLE postgres PASSWORD :'password';
