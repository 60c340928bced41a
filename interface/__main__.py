from replicakit.cli import run

raise SystemExit(run())
