from fitline.cli.main import console

raise SystemExit(console())
