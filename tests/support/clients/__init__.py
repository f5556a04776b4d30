"""This package is the recipient's side: real clients, plain HTTP, and models of clients that cannot run here."""
