"""These tests cover who is let in: tokens, grants, IP filters, vended credentials and audit records."""
