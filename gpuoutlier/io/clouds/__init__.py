"""Point clouds and matches in files, read so that they can be written back with labels."""

from .cloud import Cloud, read_cloud
from .formats import CLOUD_SUFFIXES, check_cloud_output

__all__ = ["CLOUD_SUFFIXES", "Cloud", "check_cloud_output", "read_cloud"]
