"""The order in which a worker serves its records: tenants take turns."""
