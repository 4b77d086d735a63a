"""The gate, the certificate, the report and promotion."""
