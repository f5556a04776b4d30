"""These tests cover failing services, damaged files and races."""
