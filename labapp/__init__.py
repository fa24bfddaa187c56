"""The Django project: everything that stores, meters, serves or applies."""
