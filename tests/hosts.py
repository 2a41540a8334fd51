"""The programs that .ci/packages installs to load the extension in."""

from tests.support import ROOT

DATA_PYTHON = ROOT / "build/conda/python/bin/python"  # with pandas, Dask and Datasette
OLD_SQLITE = ROOT / "build/conda/old-sqlite/bin/sqlite3"
NODE_MODULES = ROOT / "build/node/node_modules"
