-- The page reads what is safe to publish, which leaves out the fingerprints.
GRANT SELECT ON ledger_version, ledger_accounts, ledger_entries TO ledger_page, ledger_tasks;

-- The tasks only append. Locking an account's row needs UPDATE, and that row holds nothing but a name.
GRANT INSERT ON ledger_accounts, ledger_entries TO ledger_tasks;
GRANT SELECT, INSERT ON ledger_fingerprints TO ledger_tasks;
GRANT UPDATE ON ledger_accounts TO ledger_tasks;

-- Only the owner, to whom policies do not apply, raises a cap or frees a reservation.
ALTER TABLE ledger_entries ENABLE ROW LEVEL SECURITY;
DROP POLICY IF EXISTS no_new_budget ON ledger_entries;
CREATE POLICY no_new_budget ON ledger_entries USING (true) WITH CHECK (kind NOT IN ('raised', 'freed'));
