"""A contract's rules: which rows break them, and how drawn rows come to obey them. No record is seen here."""
