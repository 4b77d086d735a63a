"""The gate, the certificate, promotion and exports."""
