from cranioshape.cli.main import run

raise SystemExit(run())
