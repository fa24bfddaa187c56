"""The Django project: everything that stores, meters, serves or applies."""

from methods.released import OldPaths

OldPaths(__file__).install()
