"""These tests cover `template.yaml`: its resources, parameters, routes and roles, and how it is deployed."""
