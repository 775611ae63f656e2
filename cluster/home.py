"""Imported by each worker of an embedded Ray as it starts: trials see the user's home, caches and credentials."""

import os

if home := os.environ.pop("TOPRUNG_USER_HOME", None):
    os.environ["HOME"] = home
