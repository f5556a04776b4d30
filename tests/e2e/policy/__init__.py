"""These tests cover row filters, masks, restrictions and views, and the copies that they lead to."""
